"""stable-baselines3's algorithms as agents, to measure ours against."""
