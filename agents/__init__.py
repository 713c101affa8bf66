"""Learning algorithms. They know Gymnasium spaces and nothing of robots."""
