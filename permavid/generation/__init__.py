"""Generators, their conditioning, and the backbones that run them."""
