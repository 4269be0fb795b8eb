"""Finding what moves, in frames whose poses and depth are known.

Each frame is compared with several others, and each of them votes on each pixel; `votes` says how. The majority
decides, so background that a thing covers in only a few of the frames stays unmarked.

The inside of a plain thing looks the same wherever it is. So a thing that stands out in depth is marked whole.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import cv2
import numpy as np

from ..geometry.projection import pixels
from ..geometry.visibility import depth_gap, depth_test
from ..media.filters import square
from .views import OTHER_SURFACE, SmallFrame

_GAPS = (1, 4, 11, 28)
"""The frames this far before and after vote. Fast pans overlap only the nearest; slow things show only in the last."""
_WIDEST = 0.5
"""A thing stands out from its background in depth if it is narrower than this share of the picture."""
_SMALLEST = 0.002
"""A surface that covers less of the picture is a speck of the depth map, and no thing."""
_WHOLE = 0.2
"""Such a thing is marked whole if this share of it is seen to move."""
_STILL_MOVING = 0.65
"""So it is if this share of it moved in the frame before, and the camera has turned too fast to see otherwise."""
_SURELY_STILL = 4
"""With this many votes, which takes frames far apart, a pixel is known to have come to rest."""
_DENSE = 0.65
"""Marks make a thing only if they fill this share of some patch of 5×5."""
_LEAST_CORE = 0.0004
"""Such patches must cover this share of the frame."""
_MARGIN = 2
"""Marks grow by this many pixels of a small frame, for blur and soft edges."""
_MOST = 0.6
"""If more of a frame seems to move, its pose is wrong, or the light has changed."""


def find_moving(read: Callable[[int], SmallFrame], usable: np.ndarray, first: int = 0) -> Iterator[np.ndarray]:
    """Yield a small mask of what moves for each frame from the `first`. Only `usable` frames have poses to judge by."""
    read, before, mask = lru_cache(3 * _GAPS[-1])(read), None, np.zeros(0, bool)
    for frame in range(first, len(usable)):
        others = {min(max(frame + way * gap, 0), len(usable) - 1) for gap in _GAPS for way in (-1, 1)} - {frame}
        ours, voters = read(frame), [read(other) for other in sorted(others) if usable[[frame, other]].all()]
        moving, still = _votes(ours, voters) if voters else np.zeros((2, *ours.measured.shape))
        carried = np.zeros_like(ours.measured)
        if before and mask.any():
            move = before.projection @ np.linalg.inv(ours.projection)
            seen = depth_test(move, pixels(ours.inverse_depth), before.inverse_depth)
            carried = (seen.on_surface() & mask.ravel()[seen.cells]).reshape(still.shape)
        before, mask = ours, _whole_things(moving > still, carried & (still < _SURELY_STILL), ours)
        yield mask


def _votes(ours: SmallFrame, others: list[SmallFrame]) -> np.ndarray:
    from .votes import count_votes  # Importing torch takes seconds, which commands that compare no frames are spared.

    return count_votes(ours, others)


def _whole_things(marked: np.ndarray, carried: np.ndarray, ours: SmallFrame) -> np.ndarray:
    """Turn scattered marks into the outlines of whole things, with a margin. `carried` moved in the frame before."""
    density = cv2.blur(marked.astype(np.float32), (5, 5))
    count, labels = cv2.connectedComponents((density > 0.2).view(np.uint8))
    cored = np.bincount(labels[density > _DENSE], minlength=count) > _LEAST_CORE * labels.size
    marked = marked & cored.take(np.asarray(labels, np.intp))
    things = _foreground_things(ours.inverse_depth)
    areas, moves, moved = (np.bincount(things.ravel(), one.ravel()) for one in (things > 0, marked, carried))
    whole = (areas > _SMALLEST * things.size) & ((moves > _WHOLE * areas) | (moved > _STILL_MOVING * areas))
    found = (marked | whole[things]).view(np.uint8)
    found = cv2.morphologyEx(found, cv2.MORPH_CLOSE, square(2))
    outlines = cv2.findContours(found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    cv2.drawContours(found, outlines, -1, (1,), cv2.FILLED)
    return cv2.dilate(found, square(_MARGIN)).view(bool) & (found.mean() < _MOST)


def _foreground_things(inverse_depth: np.ndarray) -> np.ndarray:
    """Number the connected surfaces that stand in front of what is to their left and right. The rest has 0.

    The ground never does, so a thing doesn't merge with the ground that it stands on.
    """
    behind = cv2.morphologyEx(inverse_depth, cv2.MORPH_OPEN, np.ones((1, int(_WIDEST * inverse_depth.shape[1]) | 1)))
    smooth = depth_gap(cv2.dilate(inverse_depth, square(1)), inverse_depth) < OTHER_SURFACE
    in_front = smooth & (depth_gap(inverse_depth, behind) > OTHER_SURFACE)
    return np.asarray(cv2.connectedComponents(in_front.view(np.uint8), connectivity=4)[1], np.intp)
