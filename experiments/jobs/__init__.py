"""Runs in processes of their own, for `compare` and `tune`."""
