"""What the warp takes and gives: source views, their standing in one new view, and the warped picture."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from ..camera.path import CameraPath
from ..media.filters import Size, fill_holes, grid, nearest, square
from ..media.images import resize, size_of
from .projection import TYPICAL_INVERSE_DEPTH

_HOLE_CELLS = 100_000
"""The number of cells at which holes in the depth are filled. With a quarter, a sensor's ragged holes cost 0.4 dB."""
_HOLE_DOUBT = 0.03
"""The share by which a filled hole's inverse depth may be off, even where all its surroundings agree."""
_NOISE = 0.04
"""The share by which the inverse depth of one surface may vary from a cell to the next, even if it faces the camera."""
_BEND = 0.03
"""A cell is at a depth edge if its inverse depth leaves the plane of its neighbours by this share."""
_NEAR_SIDE = 0.4
"""How far up the ramp of a soft depth edge the nearer surface is taken to begin."""
_NEVER_EMPTY = 1e6
"""An inverse depth that is nearer than any point, so that the view can't have seen through one."""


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

    _scaled: dict[tuple[str, Size], np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def filled(self) -> tuple[np.ndarray, np.ndarray]:
        """The inverse depth with its holes filled, and a small map of how far the filling may be off.

        A sensor misses dark and shiny things, such as a black door. The wall around it says well enough where it is,
        and the more the surroundings of a hole vary, the greater is the doubt.
        """
        size = size_of(self.inverse_depth)
        small = nearest(self.inverse_depth, grid(_HOLE_CELLS, size))
        if self.inverse_depth.all():
            return self.inverse_depth, np.zeros_like(small)
        if not small.any():
            return np.full(size[::-1], TYPICAL_INVERSE_DEPTH, np.float32), small + TYPICAL_INVERSE_DEPTH
        mean, squares = cv2.split(fill_holes(np.dstack([small, small**2]), small > 0))
        doubt = np.sqrt(np.maximum(squares - mean**2, 0)) + _HOLE_DOUBT * mean
        return np.where(self.inverse_depth > 0, self.inverse_depth, cv2.resize(mean, size)), doubt

    def surface(self, width: float) -> np.ndarray:
        """Five maps about `width` cells across, which describe the surfaces to the warp.

        They are the inverse depth; how much it varies within the cell; 1 where the colour is valid; the doubt of a
        filled hole's inverse depth; and the inverse depth down to which the view saw empty space.
        """
        size = _shrunk(size_of(self.inverse_depth), width)
        if ("surface", size) not in self._scaled:
            measured = nearest(self.inverse_depth, size) > 0
            inverse_depth, slope = _with_hard_edges(nearest(self.filled[0], size), measured)
            valid = np.full(size[::-1], self.rgb is not None, np.float32)
            if self.valid is not None:
                valid *= cv2.dilate(resize((~self.valid).astype(np.float32), size), square(1)) == 0
            empty_to = np.where(measured, inverse_depth, _NEVER_EMPTY)
            slack, doubt = _NOISE * inverse_depth + slope, cv2.resize(self.filled[1], size) * ~measured
            self._scaled["surface", size] = np.stack([inverse_depth, slack, valid, doubt, empty_to])
        return self._scaled["surface", size]

    def picture(self, width: float) -> np.ndarray:
        """The colour as 3×H×W, shrunk to about `width` pixels across if it has far more, so that it doesn't alias."""
        assert self.rgb is not None
        size = _shrunk(size_of(self.rgb), width)
        if ("picture", size) not in self._scaled:
            self._scaled["picture", size] = np.stack(cv2.split(resize(self.rgb, size)))
        return self._scaled["picture", size]


@dataclass(frozen=True)
class Layer:
    """A source view, with the part that it is to play in one new view."""

    source: SourceView
    weight: float = 1.0
    """How much it counts where it is blended with others of its rank."""
    rank: int = 0
    """A lower rank covers the higher ones like a coat of paint, wherever it is no blurrier than they are."""
    opacity: float = 1.0
    """How fully it covers the higher ranks. At 0 it only fills what no other layer shows."""


@dataclass(frozen=True)
class Warped:
    """What some source views show of one new view."""

    rgb: np.ndarray
    """uint8 H×W×3, black where not `coloured`."""
    inverse_depth: np.ndarray
    """H×W, with 0 for unknown."""
    coloured: np.ndarray
    """Where there is any colour, if only from a picture that has no depth to say where it belongs."""
    known: np.ndarray
    """Where the colour is more than such a guess."""
    sure: np.ndarray
    """Where the known colour is not smeared, and the source views agree on it. It may be magnified."""
    sharp: np.ndarray
    """Where the sure colour is at most four times as large as in its source view."""


def _with_hard_edges(inverse_depth: np.ndarray, measured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn the ramps at the outlines of things into steps, and give each thing a rim of one cell.

    Predicted depth ramps from near to far across an outline, and seen from the side those pixels would fly apart. The
    rim is there because a thing's colour spills over its outline, and would else stay behind on the background. The
    second result is how much the inverse depth changes from cell to cell away from those edges.
    """
    near, far = cv2.dilate(inverse_depth, square(1)), cv2.erode(inverse_depth, square(1))
    # A plane's inverse depth is linear, so it equals its own blur however slanted it is.
    bend = cv2.dilate(np.abs(inverse_depth - cv2.blur(inverse_depth, (3, 3))), square(1))
    edge = (bend > _BEND * near) & measured
    stepped = np.where(edge, np.where(inverse_depth > far + _NEAR_SIDE * (near - far), near, far), inverse_depth)
    return np.where(edge, cv2.dilate(stepped, square(1)), stepped), (near - far) / 2 * ~edge


def _shrunk(size: Size, width: float) -> Size:
    """A size divided by the whole number that brings it near `width`, so that most views ask for the same few sizes."""
    step = max(int(size[0] / width + 0.25), 1)
    return max(size[0] // step, 1), max(size[1] // step, 1)
