"""Training: data synthesis, datasets and the trainer."""
