"""Camera paths, scripts, file formats and rays."""

from .path import DEFAULT_INTRINSICS, CameraPath

__all__ = ["DEFAULT_INTRINSICS", "CameraPath"]
