"""Colour spaces, and the sRGB view of a picture that the networks see."""
