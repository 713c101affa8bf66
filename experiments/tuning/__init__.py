"""`tune`: a search for an agent's best settings, on Optuna."""
