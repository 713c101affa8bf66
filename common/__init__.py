"""What every other folder shares: errors, settings and array types."""
