"""Hats, sunglasses and other things, drawn onto portraits so that the networks learn to leave them alone."""
