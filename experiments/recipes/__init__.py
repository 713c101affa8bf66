"""Hyperparameters that suit a task: one TOML file a recipe. `choosing.py` says how they are read."""
