"""What the rows share, and their baselines."""
