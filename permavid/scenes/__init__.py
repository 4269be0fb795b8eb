"""Procedural scenes with exact depth and poses, for the demo, the tests and training data."""

from .layouts import make_scene
from .lights import LIGHTS
from .sample import sample_scene
from .scene import Scene

__all__ = ["LIGHTS", "Scene", "make_scene", "sample_scene"]
