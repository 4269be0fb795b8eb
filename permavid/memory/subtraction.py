"""Background subtraction: comparing a frame with the still background, which the other frames supply.

Whatever moves shows up in that comparison, so it outlines a thing if there is no segmenter. It also finds what a
segmenter leaves out, such as a shadow or a racket: anything that differs from the background, touches the thing, and
stays in about the same place beside it for most of the clip.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from ..edits.background import Donor, FrameView, clean_plate, fill_from, nearby_frames
from ..geometry.projection import invert
from ..geometry.visibility import depth_gap
from ..media.filters import (
    beyond_nearby_colours,
    blur,
    distance_to,
    fill_holes,
    grid,
    grow,
    magnitude,
    nearest,
    resized_mask,
    touching,
    unpacked_mask,
)
from ..media.images import resize
from .banks import Memory

_PIXELS = 100_000
"""The size at which frames are compared with their background. Finer costs more and finds the same things."""
_DIFFERS = 14
"""The levels of 255 by which a pixel must differ from the background. Misalignment and noise stay below that."""
_STANDS_OUT = 0.15
"""The gap in depth by which a thing must stand before its surroundings to count whatever its colour."""
_OWN_DEPTH = 0.25
"""The gap in depth within which one thing lies. It parts things that only overlap in the picture."""
_REACH = 2.5
"""How far a shadow may reach, in multiples of the thing's size, which is the square root of its area."""
_GAP = 0.25
"""How far a shadow or a carried thing may be from the thing, in the same unit. A runner leaves the ground."""
_DARKEST_SHADOW = 0.15
"""The least share of the light that a shadow leaves. Anything darker is a dark thing."""
_CARRIED = 0.25
"""The most area that a carried thing has, as a share of its bearer's. A larger one is a thing of its own."""
_LEAST_ATTACHED = 0.03
"""The least area of a shadow or a carried thing, in the same unit. Misalignment leaves smaller specks."""
_PLATE_FRAMES = 10
"""How many frames make the clean plate in which a shadow is looked for."""
_PLATE_SPACING = 10
"""The most frames between two of those. A plate then spans four seconds, in which a slow walker leaves their shadow."""
_CELLS = 128
"""The width of the grid around a thing in which the places of what goes with it are counted."""
_MOSTLY = 0.45
"""The share of the frames in which a place beside the thing must differ from the background to go with it."""


class Subtraction:
    """Compares small copies of a memory's frames with the still background that other frames show there."""

    def __init__(self, memory: Memory, masks: np.ndarray | None = None) -> None:
        """What moves is no background, and nor is anything under the packed `masks`."""
        self.memory, self.size, self._masks = memory, grid(_PIXELS, memory.size), masks
        self.view = lru_cache(64)(self._view)

    def mask(self, frame: int) -> np.ndarray:
        """The given mask of a frame, made small."""
        if self._masks is None:
            return np.zeros(self.size[::-1], bool)
        return resized_mask(unpacked_mask(self._masks[frame], self.memory.size), self.size)

    def background(self, frame: int, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A frame with a region replaced by the still background, and where other frames could supply that."""
        view, others = self.view(frame), nearby_frames(frame, self.memory.index.original)
        donors = [Donor(partial(self.view, other), weight, partial(self._picture, other)) for other, weight in others]
        hidden = FrameView(view.camera, view.inverse_depth * (view.valid & ~region), view.rgb, view.valid & ~region)
        return fill_from(hidden, self._picture(frame), donors, region)

    def passing(self, frame: int) -> tuple[np.ndarray, np.ndarray]:
        """The pixels of a frame that differ from its clean plate where something moves, and those that look shaded.

        Motion is found only at the edges of a slow, even thing such as a shadow, so all that joins them counts too.
        """
        view, filmed = self.view(frame), np.flatnonzero(self.memory.index.original)
        spaced = filmed[:: min(len(filmed) // _PLATE_FRAMES + 1, _PLATE_SPACING)].tolist()
        plate = clean_plate(view, map(self.view, sorted(spaced, key=lambda other: abs(other - frame))[:_PLATE_FRAMES]))
        different = (beyond_nearby_colours(view.rgb, plate, 1) > _DIFFERS) & ~grow(self.mask(frame), 1)
        different, light = touching(different, ~view.valid), (blur(view.rgb, 1) + 1) / (blur(plate, 1) + 1)
        return different, different & (light.max(axis=2) < 1) & (light.min(axis=2) > _DARKEST_SHADOW)

    def moving_thing(self, frame: int, guess: np.ndarray, region: np.ndarray, own: float) -> np.ndarray:
        """The thing in a region that a guess lies on. It stands out in colour, or at the inverse depth `own`."""
        view = self.view(frame)
        around = fill_holes(view.inverse_depth, view.valid & (view.inverse_depth > 0))
        nearer = depth_gap(view.inverse_depth, around) > _STANDS_OUT
        own_depth = np.abs(depth_gap(view.inverse_depth, np.array(own, np.float32))) < _OWN_DEPTH
        background, found = self.background(frame, region)
        differs = (magnitude(blur(view.rgb, 1) - blur(background, 1)) > _DIFFERS) & found & region
        # A limb may swing far from the guess. Colour alone doesn't count that far, where it may be another's shadow.
        stands_out = differs | nearer & own_depth & grow(guess, np.sqrt(guess.sum()) / 2)
        return binary_fill_holes(touching(_closed(stands_out), guess))

    def _picture(self, frame: int) -> np.ndarray:
        return self.view(frame).rgb

    def _view(self, frame: int) -> FrameView:
        memory, size = self.memory, self.size
        still = (nearest(memory.marks(frame), size) == 0) & ~grow(self.mask(frame), 2)
        depth = nearest(memory.depth(frame), size)
        return FrameView(memory.index.path[frame], invert(depth), resize(memory.image(frame), size), still)


def attached(subtraction: Subtraction, on_frame: Callable[[int], None]) -> Iterator[tuple[int, np.ndarray]]:
    """For each frame that has any, the mask of the things that go with the masked one, at the working size."""
    beside = {}
    for frame in range(len(subtraction.memory)):
        on_frame(frame)
        if (mask := subtraction.mask(frame)).any():
            away, size = distance_to(mask), np.sqrt(mask.sum())
            within, close = (away > 1) & (away <= _REACH * size), away <= 1 + _GAP * size
            other, shadow = (touching(_closed(part) & within, close) for part in subtraction.passing(frame))
            extra = shadow | other & ~_larger_than(other, _CARRIED * mask.sum())
            beside[frame] = cv2.warpAffine(extra * np.float32(1), _to_grid(mask), (_CELLS, _CELLS)) > 0
    usual, size_in_cells = np.mean(list(beside.values()), axis=0) > _MOSTLY, _CELLS / (2 * _REACH)
    if not (usual := _larger_than(usual, _LEAST_ATTACHED * size_in_cells**2)).any():
        return
    expected = grow(usual, _GAP * size_in_cells)
    for frame in beside:
        # One frame may miss a shadow, which would then be filled into all the others. Its neighbours make up for that.
        near = [touching(beside[other], expected) for other in range(frame - 2, frame + 3) if other in beside]
        to_grid, size = _to_grid(subtraction.mask(frame)), subtraction.size
        kept = cv2.warpAffine(np.any(near, axis=0) * np.float32(1), to_grid, size, flags=cv2.WARP_INVERSE_MAP) > 0
        yield frame, resized_mask(grow(kept, 2), subtraction.memory.size)


def _to_grid(mask: np.ndarray) -> np.ndarray:
    """The affine map from a picture to a grid that is centred on a mask and scaled to its size."""
    scale, (row, column) = _CELLS / (2 * _REACH * np.sqrt(mask.sum())), np.mean(np.nonzero(mask), axis=1)
    return np.array([[scale, 0, _CELLS / 2 - scale * column], [0, scale, _CELLS / 2 - scale * row]])


def _larger_than(mask: np.ndarray, area: float) -> np.ndarray:
    """The connected parts of a mask that have more than this many pixels."""
    labels = cv2.connectedComponents(mask.astype(np.uint8))[1]
    return (np.bincount(labels.ravel()) > area).take(labels.astype(int)) & mask


def _closed(mask: np.ndarray) -> np.ndarray:
    """A mask without specks, and with the gaps closed where a thing happens to have the background's colour."""
    solid = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)).view(bool)
    return distance_to(~grow(solid, 3)) > 3
