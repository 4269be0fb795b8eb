"""Depth predictors, and the alignment of their output to a world's scale."""

from typing import TYPE_CHECKING, Any

from .predictor import DepthPredictor

if TYPE_CHECKING:
    from .video_depth import VideoDepthAnything

__all__ = ["DepthPredictor", "VideoDepthAnything"]


def __getattr__(name: str) -> Any:
    if name != "VideoDepthAnything":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .video_depth import VideoDepthAnything  # Imports torch, which alignment and the command line can do without.

    return VideoDepthAnything
