"""Real and virtual cameras."""
