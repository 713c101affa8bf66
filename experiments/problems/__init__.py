"""What is being learned, an arm's task or a Gymnasium env, and what runs an agent on it."""
