"""Projection, depth tests, the distance between views, robust fits and the warp, each written once."""
