"""A posed picture with depth, which the warp can show from another camera."""

from dataclasses import dataclass

import numpy as np

from ..camera.path import CameraPath


@dataclass(frozen=True, eq=False)
class SourceView:
    """One picture of the scene as it is now. Its arrays all cover the same field of view, and are never changed."""

    camera: CameraPath
    """The one pose and lens that the picture was taken with."""
    inverse_depth: np.ndarray
    """H×W float32, with 0 for unknown. The warp continues the surroundings into such holes."""
    rgb: np.ndarray | None = None
    """uint8 colour of any size, which may be far larger than the depth. None gives depth alone."""
    valid: np.ndarray | None = None
    """H×W booleans, false where the colour must not be used. None allows all of it.

    An invalid pixel that has depth is a surface without colour, and still hides what is behind it. One that has no
    depth says nothing: that is how to leave out a thing that has moved or was removed.
    """
