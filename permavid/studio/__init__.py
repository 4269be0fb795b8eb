"""What the camera editor asks of Python: to steer a script, to outline it, and a sketch of the world to draw it in."""

from .outline import Draft, outline
from .sketch import sketch
from .steering import steer

__all__ = ["Draft", "outline", "sketch", "steer"]
