"""What happens to a head on any backend: the order of the stages, its state, and the pixel operations."""
