"""Finding what moves, in frames whose poses and depth are known.

Each frame is compared with several others, which are warped into its view as if everything stood still. Each of them
then votes on each pixel. It votes "moving" if optical flow finds the pixel elsewhere than the warp put it, if the
pixel's colour is nowhere near there, or if it saw through the pixel's place. It abstains if something hides that place.
The majority decides, so background that a thing covers in only a few of the frames stays unmarked.

The inside of a plain thing looks the same wherever it is. So a thing that stands out in depth is marked whole.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.fitting import robust_fit
from ..geometry.projection import invert, pixels, project, projections, typical_inverse_depth
from ..geometry.visibility import depth_gap, depth_test
from ..media.filters import beyond_nearby_colours, displaced, fill_holes, grid, nearest, optical_flow, square
from ..media.images import resize, size_of

_PIXELS = 30_000
"""Pictures are compared at about this many pixels. The lengths below are in these."""
_GAPS = (1, 4, 11, 28)
"""The frames this far before and after vote. Fast pans overlap only the nearest; slow things show only in the last."""
_LEAST_OVERLAP = 0.5
"""A frame that shares less of the view has no vote."""
_MOST_NOISE = 1.0
"""Nor has one that fits so badly that even the better pixels' flow is longer than this."""
_LEAST_FLOW = 0.5
"""A moving pixel's flow is longer than this, plus the noise."""
_NOISES = 6
"""That noise is this many times the flow of the better pixels."""
_BETTER = 1.3
"""Flow is believed only where it makes the pictures more alike by this factor."""
_UNLIKE = 18
"""Colours that are this many levels apart are not the same."""
_OTHER_SURFACE = 0.15
"""Beyond this `depth_gap` a frame has seen through a point, or has it hidden."""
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
"""Marks grow by this much, for blur and soft edges."""
_BATCH = 16
"""This many frames are judged side by side, and held in RAM."""
_MOST = 0.6
"""If more of a frame seems to move, its pose is wrong, or the light has changed."""


@dataclass(frozen=True)
class SmallFrame:
    """A frame at the size for comparing, with its depth and its camera. All maps are H×W."""

    rgb: np.ndarray
    inverse_depth: np.ndarray
    """The inverse depth, with holes filled from their surroundings."""
    measured: np.ndarray
    """Where the depth was known."""
    error: np.ndarray
    """How far the inverse depth may be off, at edges and in holes. That much parallax is never taken for motion."""
    projection: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, depth: np.ndarray, view: CameraPath) -> SmallFrame:
        size = grid(_PIXELS, size_of(image))
        known = invert(nearest(np.asarray(depth, np.float32), size))
        inverse_depth = fill_holes(known, known > 0, typical_inverse_depth(known[::4, ::4]))
        step = cv2.morphologyEx(inverse_depth, cv2.MORPH_GRADIENT, square(2))
        error = inverse_depth * (known == 0) + step
        return cls(resize(image, size), inverse_depth, known > 0, error, projections(view)[0])


def find_moving(read: Callable[[int], SmallFrame], usable: np.ndarray, first: int = 0) -> Iterator[np.ndarray]:
    """Yield a small mask of what moves for each frame from the `first`. Only `usable` frames have poses to judge by."""
    read = lru_cache(3 * _GAPS[-1])(read)

    def judge(frame: int) -> tuple[SmallFrame, np.ndarray]:
        others = {min(max(frame + way * gap, 0), len(usable) - 1) for gap in _GAPS for way in (-1, 1)} - {frame}
        ours, votes = read(frame), np.zeros((2, *read(frame).measured.shape), np.float32)
        for other in others:
            if usable[[frame, other]].all():
                votes += _votes(ours, read(other))
        return ours, votes

    frames, before, mask = range(first, len(usable)), None, np.zeros(0, bool)
    with ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), 4)) as pool:
        batches = (pool.map(judge, frames[at : at + _BATCH]) for at in range(0, len(frames), _BATCH))
        for ours, (moving, still) in chain.from_iterable(batches):
            carried = np.zeros_like(ours.measured)
            if before and mask.any():
                move = before.projection @ np.linalg.inv(ours.projection)
                seen = depth_test(move, pixels(ours.inverse_depth), before.inverse_depth)
                carried = (seen.on_surface() & mask.ravel()[seen.cells]).reshape(still.shape)
            before, mask = ours, _whole_things(moving > still, carried & (still < _SURELY_STILL), ours)
            yield mask


def _votes(ours: SmallFrame, other: SmallFrame) -> np.ndarray:
    """Give another frame's votes on each of our pixels, as 2×H×W: that it moves, and that it stands still."""
    (width, height), move = size_of(ours.rgb), other.projection @ np.linalg.inv(ours.projection)
    u, v, inverse_depth = (values.reshape(height, width) for values in project(move, pixels(ours.inverse_depth)))
    x, y = (u * width - 0.5).clip(-9, 9999), (v * height - 0.5).clip(-9, 9999)
    inside, none = (x > 1) & (x < width - 2) & (y > 1) & (y < height - 2), np.zeros((2, height, width), np.float32)
    if inside.mean() < _LEAST_OVERLAP or min(width, height) < 16:
        return none

    def there(values: np.ndarray, how: int = cv2.INTER_NEAREST) -> np.ndarray:
        return cv2.remap(values, x, y, how, borderMode=cv2.BORDER_REPLICATE)

    def low(values: np.ndarray) -> float:
        return float(np.quantile(values[::3, ::3][inside[::3, ::3]], 0.3))

    warped = _exposed_like(ours.rgb, there(other.rgb, cv2.INTER_LINEAR), inside)
    flow = optical_flow(cv2.cvtColor(ours.rgb, cv2.COLOR_RGB2GRAY), cv2.cvtColor(warped, cv2.COLOR_RGB2GRAY), 2)
    common = _smooth_part(flow, inside)
    own, whole = (cv2.magnitude(*cv2.split(one)) for one in (flow - common, flow))
    if low(whole) < low(own):  # Large things that move have pulled the fit along.
        common, own = np.zeros_like(flow), whole
    if (noise := low(own)) > _MOST_NOISE:
        return none
    unmoved = displaced(warped, common)
    worse, better = _difference(ours.rgb, unmoved), _difference(ours.rgb, displaced(warped, flow))
    shift, grain = move[:3, 3].astype(np.float32), 1.5 * low(worse)
    slack = np.hypot((shift[0] - u * shift[2]) * width, (shift[1] - v * shift[2]) * height) * ours.error
    flows = (own > _LEAST_FLOW + _NOISES * noise + slack) & (worse > _BETTER * better + 3 + grain)
    unlike = (beyond_nearby_colours(ours.rgb, unmoved, 1 + (noise > 0.15)) > round(_UNLIKE + 2 * grain)) & (slack < 2)
    shown = inside & (depth_gap(there(cv2.dilate(other.inverse_depth, square(2))), inverse_depth) < _OTHER_SURFACE)
    front = there(cv2.dilate(np.where(other.measured, other.inverse_depth, 1e3), square(2 + int(4 * noise))))
    through = inside & ours.measured & (depth_gap(front, inverse_depth) < -_OTHER_SURFACE)
    through &= beyond_nearby_colours(ours.rgb, unmoved, 0) > _UNLIKE
    moving = (shown & (flows | unlike)) | through
    return np.array([moving + 2.0 * through, shown & ~moving], np.float32)  # Only a thing that moves is seen through.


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
    smooth = depth_gap(cv2.dilate(inverse_depth, square(1)), inverse_depth) < _OTHER_SURFACE
    in_front = smooth & (depth_gap(inverse_depth, behind) > _OTHER_SURFACE)
    return np.asarray(cv2.connectedComponents(in_front.view(np.uint8), connectivity=4)[1], np.intp)


def _exposed_like(ours: np.ndarray, theirs: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Give their picture our exposure and white balance. Where it shows nothing, it becomes our picture."""
    some = inside[::4, ::4]
    gains = np.median((ours[::4, ::4][some] + 4.0) / (theirs[::4, ::4][some] + 4.0), axis=0)
    return cv2.copyTo(ours, (~inside).view(np.uint8), cv2.transform(theirs, np.diag(gains)))


def _smooth_part(flow: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Fit the quadratic flow that most pixels share. It comes of errors in the poses, the lens and the depth."""
    terms, some = _terms(flow.shape[:2]), np.flatnonzero(inside)[::37]
    fit = robust_fit(terms[some], flow.reshape(-1, 2)[some], lambda errors: 2 * np.median(errors) + 0.05, strict=True)
    return (terms @ fit.astype(np.float32)).reshape(flow.shape)


@lru_cache(2)
def _terms(shape: tuple[int, int]) -> np.ndarray:
    """Give each pixel's six terms of a quadratic in its position, which runs from 0 to 1."""
    u, v, one, _ = pixels(np.zeros(shape))
    return np.stack([u, v, one, u * u, u * v, v * v], axis=1)


def _difference(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Give the mean difference of two pictures, in levels, in a small patch around each pixel."""
    return cv2.blur(cv2.cvtColor(cv2.absdiff(ours, theirs), cv2.COLOR_RGB2GRAY).astype(np.float32), (5, 5))
