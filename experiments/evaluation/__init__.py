"""`evaluate`: a policy's statistics and figures."""
