"""Hyperparameters that suit a task."""
