"""What the models have learned, in tables."""
