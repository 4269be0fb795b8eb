"""Finding what moves, in frames whose poses and depth are known.

Each frame is compared with a few others, which are warped into its view as if all stood still. Three things give a
moving pixel away: optical flow finds it elsewhere than the warp put it; its colour is nowhere near there; or the other
frame saw through its place. The first two also hold for background that the thing covers in the other frame, so they
count only if frames before and after agree. Every limit grows with how badly the two frames fit as a whole.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.projection import cells_of, invert, pixels, project, projections, typical_inverse_depth
from ..media.filters import fill_holes, grid, nearest, square
from ..media.images import resize, size_of

_CELLS = 30_000
"""Pixels of the pictures that are compared. The lengths below are in these."""
_GAPS = (1, 4, 16)
"""Frames apart. Flow can follow fast things over the first; slow ones show only over the last."""
_LEAST_OVERLAP, _MOST_NOISE = 0.5, 1.0
"""Two frames say nothing if they share less of the view, or if the typical pixel's flow is longer."""
_DEPTH_ERROR = 0.05
_LEAST_FLOW, _NOISES = 0.5, 4
"""A moving pixel's flow is longer than the first plus so many times the typical pixel's."""
_BETTER, _FAINT = 1.3, 3
"""Flow is believed where it makes the pictures more alike by this factor and these levels."""
_UNLIKE = 18
"""Levels."""
_THROUGH = 1.2
"""The ratio of inverse depth at which a frame has seen through a point, or has it hidden."""
_THIN, _DENSE, _LEAST_CORE = 0.12, 0.65, 0.0008
"""The shares of marked pixels at a thing's rim and in its core, and the least share of the frame that a core has."""
_PLAIN = 0.15
_MARGIN = 3
_MOST = 0.5
"""If more of a frame seems to move, its pose is wrong, or the light has changed."""


@dataclass(frozen=True)
class SmallFrame:
    """A frame, made small."""

    rgb: np.ndarray
    inverse_depth: np.ndarray
    measured: np.ndarray
    error: np.ndarray
    projection: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, depth: np.ndarray, view: CameraPath) -> SmallFrame:
        size = grid(_CELLS, size_of(image))
        known = invert(nearest(np.asarray(depth, np.float32), size))
        inverse_depth = fill_holes(known, known > 0, typical_inverse_depth(known[::4, ::4]))
        step = cv2.morphologyEx(inverse_depth, cv2.MORPH_GRADIENT, square(2))
        error = np.where(known > 0, _DEPTH_ERROR * inverse_depth, inverse_depth) + step
        return cls(resize(image, size), inverse_depth, known > 0, error, projections(view)[0])


def find_moving(still: Callable[[int], SmallFrame], usable: np.ndarray, first: int = 0) -> list[np.ndarray]:
    """A small mask for each frame from the `first`. Only `usable` frames, whose poses are sure, are judged or asked."""
    still, last = lru_cache(3 * _GAPS[-1])(still), len(usable) - 1

    def judge(frame: int) -> tuple[SmallFrame, np.ndarray]:
        sides = [{min(max(frame + way * gap, 0), last) for gap in _GAPS} - {frame} for way in (-1, 1)]
        compared = [
            [_compare(still(frame), still(one)) for one in side if usable[[frame, one]].all()] for side in sides
        ]
        evidence = [np.any(found, axis=0) for side in compared if (found := [one for one in side if one is not None])]
        return still(frame), _marked(np.array(evidence)) if evidence else np.zeros_like(still(frame).measured)

    masks: list[np.ndarray] = []
    before = None
    with ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), 4)) as pool:
        for ours, marked in pool.map(judge, range(first, len(usable))):
            moved = _carried(masks[-1], before, ours) if before and masks[-1].any() else np.zeros_like(marked)
            masks.append(_outlined(marked | _plain_parts(marked, moved, ours)))
            before = ours
    return masks


def _compare(ours: SmallFrame, other: SmallFrame) -> np.ndarray | None:
    """3×H×W: where the other frame shows a pixel's place, where it has changed there, and where it was seen through."""
    (width, height), move = size_of(ours.rgb), other.projection @ np.linalg.inv(ours.projection)
    u, v, inverse_depth = (values.reshape(height, width) for values in project(move, pixels(ours.inverse_depth)))
    x, y = (u * width - 0.5).clip(-9, 9999), (v * height - 0.5).clip(-9, 9999)
    inside = (x > 1) & (x < width - 2) & (y > 1) & (y < height - 2)
    if inside.mean() < _LEAST_OVERLAP or min(width, height) < 16:
        return None

    def there(values: np.ndarray, how: int = cv2.INTER_NEAREST) -> np.ndarray:
        return cv2.remap(values, x, y, how, borderMode=cv2.BORDER_REPLICATE)

    def typical(values: np.ndarray) -> float:
        return float(np.median(values[::3, ::3][inside[::3, ::3]]))

    warped = _exposed_like(ours.rgb, there(other.rgb, cv2.INTER_LINEAR), inside)
    flow = _flow(ours.rgb, warped)
    common = _smooth_part(flow, inside)
    own = cv2.magnitude(*cv2.split(flow - common))
    if (noise := typical(own)) > _MOST_NOISE:
        return None
    unmoved = _displaced(warped, common)
    worse, better = _difference(ours.rgb, unmoved), _difference(ours.rgb, _displaced(warped, flow))
    shift, grain = move[:3, 3].astype(np.float32), typical(worse)
    slack = np.hypot((shift[0] - u * shift[2]) * width, (shift[1] - v * shift[2]) * height) * ours.error
    flows = (own > _LEAST_FLOW + _NOISES * noise + slack) & (worse > _BETTER * better + _FAINT + grain)
    unlike = _unlike(ours.rgb, unmoved, 1 + (noise > 0.2), _UNLIKE + 2 * grain) & (slack < 2)
    shown = inside & (there(cv2.dilate(other.inverse_depth, square(2))) < _THROUGH * inverse_depth)
    front = there(cv2.dilate(np.where(other.measured, other.inverse_depth, 1e3), square(2 + int(3 * noise))))
    through = inside & ours.measured & (front * _THROUGH < inverse_depth) & _unlike(ours.rgb, unmoved, 0, _UNLIKE)
    return np.array([shown, shown & (flows | unlike), through])


def _marked(sides: np.ndarray) -> np.ndarray:
    """From what the frames before and the frames after say."""
    shown, changed, through = sides.transpose(1, 0, 2, 3)
    return ((changed | ~shown).all(axis=0) & changed.any(axis=0)) | through.any(axis=0)


def _carried(mask: np.ndarray, before: SmallFrame, ours: SmallFrame) -> np.ndarray:
    """The pixels whose surface lay well inside the mask of the frame before."""
    u, v, inverse_depth = project(before.projection @ np.linalg.inv(ours.projection), pixels(ours.inverse_depth))
    cells, inside = cells_of(u, v, size_of(mask))
    core = cv2.erode(mask.view(np.uint8), square(_MARGIN)).ravel().take(cells) > 0
    alike = np.abs(before.inverse_depth.ravel().take(cells) - inverse_depth) < (_THROUGH - 1) * inverse_depth
    return (inside & core & alike).reshape(mask.shape)


def _outlined(marked: np.ndarray) -> np.ndarray:
    """Whole things, with a margin, from scattered marks."""
    density = cv2.blur(marked.astype(np.float32), (7, 7))
    count, labels = cv2.connectedComponents((density > _THIN).view(np.uint8))
    cored = np.bincount(labels[density > _DENSE], minlength=count) > _LEAST_CORE * labels.size
    found = cv2.morphologyEx(cored.take(np.asarray(labels, np.intp)).view(np.uint8), cv2.MORPH_CLOSE, square(4))
    cv2.drawContours(
        found, cv2.findContours(found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, (1,), cv2.FILLED
    )
    return cv2.dilate(found, square(_MARGIN)).view(bool) & (found.mean() < _MOST)


def _plain_parts(marked: np.ndarray, moved: np.ndarray, ours: SmallFrame) -> np.ndarray:
    """Of a plain thing only the rim is seen to move. Each even patch goes whole if enough of it is marked.

    If it stands in front of its surroundings and has mostly `moved` before, a mark beside it is enough. So a slow thing
    isn't lost in a quick pan.
    """
    steps = cv2.morphologyEx(ours.rgb, cv2.MORPH_GRADIENT, square(1))
    even = cv2.inRange(steps, np.zeros(3), np.full(3, float(_UNLIKE)))
    patches = np.asarray(cv2.connectedComponents(even, connectivity=4)[1], np.intp)
    areas = np.bincount(patches.ravel())

    def share(pixels: np.ndarray) -> np.ndarray:
        return np.bincount(patches[pixels], minlength=len(areas)) / np.maximum(areas, 1)

    beside = cv2.dilate(marked.view(np.uint8), square(2 * _MARGIN)).view(bool)
    in_front = ours.inverse_depth > _THROUGH * cv2.erode(ours.inverse_depth, square(2 * _MARGIN))
    whole = (share(marked) > _PLAIN) | ((share(moved) > _DENSE) & (share(in_front) > _PLAIN) & (share(beside) > 0))
    return (whole & (areas < _MOST / 3 * marked.size)).take(patches) & (patches > 0)


def _exposed_like(ours: np.ndarray, theirs: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Outside, it is our picture."""
    wanted, given = (np.array(cv2.mean(picture, inside.view(np.uint8))[:3]) + 1 for picture in (ours, theirs))
    return cv2.copyTo(ours, (~inside).view(np.uint8), cv2.transform(theirs, np.diag(wanted / given)))


def _flow(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    flow = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_FAST)
    flow.setFinestScale(1)
    flow.setVariationalRefinementIterations(2)
    return flow.calc(*(cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (first, second)), None)  # type: ignore[call-overload]


def _smooth_part(flow: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The quadratic flow that most pixels share. It comes of errors in the poses, the lens and the depth's slant."""
    terms, some = _terms(flow.shape[:2]), np.flatnonzero(inside)[::37]
    known, seen, weights = terms[some], flow.reshape(-1, 2)[some], np.ones((len(some), 1), np.float32)
    for _ in range(5):
        fit = np.linalg.lstsq(known * weights, seen * weights, rcond=None)[0]
        off = np.linalg.norm(known @ fit - seen, axis=1, keepdims=True)
        weights = 1 / (1 + (off / (2 * np.median(off) + 0.05)) ** 2)
    return (terms @ fit).astype(np.float32).reshape(flow.shape)


@lru_cache(2)
def _terms(shape: tuple[int, int]) -> np.ndarray:
    u, v, one, _ = pixels(np.zeros(shape))
    return np.stack([u, v, one, u * u, u * v, v * v], axis=1)


def _displaced(picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
    places = flow + (_terms(flow.shape[:2])[:, :2] * np.array(size_of(flow), np.float32) - 0.5).reshape(flow.shape)
    return cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def _difference(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.cvtColor(cv2.absdiff(ours, theirs), cv2.COLOR_RGB2GRAY).astype(np.float32), (5, 5))


def _unlike(ours: np.ndarray, theirs: np.ndarray, radius: int, levels: float) -> np.ndarray:
    """Where our colour lies outside the range of theirs within a radius."""
    above = cv2.subtract(ours, cv2.dilate(theirs, square(radius)))
    below = cv2.subtract(cv2.erode(theirs, square(radius)), ours)
    return cv2.inRange(cv2.max(above, below), np.zeros(3), np.full(3, float(levels))) == 0
