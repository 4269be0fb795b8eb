"""Memory as seen from new poses: choosing the frames for each view, and warping them into it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol
from weakref import ReferenceType, ref

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.projection import between, pixels, project, view_distance
from ..geometry.source_view import Layer, SourceView, Warped
from ..media.filters import Size, resized_mask
from ..media.images import size_of
from .index import Index
from .shortlist import shortlist, spread
from .visibility import UNSURE, cover_greedily, looked_up, visibility

HANDOVER = 12
"""The most frames over which the current view's look gives way to that of older memory of the same place."""
_BATCH = 8
"""This many consecutive views choose their frames from one shortlist."""
_CANDIDATES = 48
"""The length of that shortlist."""
_NEARBY = 0.15
"""Frames within this distance of the views show about the same place."""
_MOMENTS = 16
"""So many of them, spread over time, join the shortlist."""
_CELLS = 700
"""The number of cells in which a view is checked for what each frame on the shortlist shows of it."""
_BLENDED = 2
"""The number of closest frames, which are blended to average out their errors. A third gains 0.1 dB."""
_SLIGHT = 0.04
"""One of them is left out if it has less than this share of the closest one's weight, as on a retraced path."""
_MOST_SOURCES = 8
"""The most frames for one view, with those that are added to cover it. The time of a warp grows with their number."""
_MOST_SHARP = 6
"""The most of those that go to sharp colour, which leaves some for blurred colour and for depth."""
_WORTH_KEEPING = 0.02
"""The share of a view that an older frame must show to be used, though newer frames cover it too."""
_LEAST_GAIN = 0.002
"""The share of a view that any other frame must add to be used."""
_SAME_VIEW = 0.005
"""This is added to each distance between views, so that frames which all but coincide get like weights."""
_MAGNIFIED = 1.25
"""A frame that a view magnifies by more than this is read at a larger size, if its file has one."""
_BLURRED = 2.0
"""A frame that a view magnifies by more than this is too blurred to keep newer frames from being chosen."""
_CACHED_SOURCES = 24
"""The number of frames that are kept ready for warping, at about 8 MB each. One chunk seldom needs more."""


class Stored(Protocol):
    """The part of a memory that warping needs."""

    @property
    def size(self) -> Size: ...

    @property
    def index(self) -> Index: ...

    def source(self, frame: int, size: Size) -> SourceView: ...

    def marks(self, frame: int) -> np.ndarray: ...


@dataclass(frozen=True)
class Rendering:
    """What memory shows from each pose of a path."""

    rgb: np.ndarray
    """uint8 T×H×W×3, black where not `known`."""
    depth: np.ndarray
    """T×H×W in metres, 0 where unknown. It outlasts colour after an edit."""
    known: np.ndarray
    """T×H×W, where the colour is valid."""
    sure: np.ndarray
    """T×H×W, where the colour is also fit to be kept: not smeared, and the same in the frames that show it."""
    sharp: np.ndarray | None = None
    """T×H×W, where the sure colour is magnified no more than four times, if that is known."""


def render(memory: Stored, path: CameraPath, size: Size, continued: int | None = None) -> Rendering:
    """Collect all the views that `warp_along` gives for the same arguments."""
    shape = (len(path), size[1], size[0])
    rgb, depth, masks = np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.float32), np.empty((3, *shape), bool)
    for view, warped in enumerate(warp_along(memory, path, size, continued)):
        cv2.copyTo(warped.rgb, warped.known.view(np.uint8), rgb[view])
        np.divide(1, warped.inverse_depth, out=depth[view], where=warped.inverse_depth > 0)
        masks[:, view] = warped.known, warped.sure, warped.sharp
    return Rendering(rgb, depth, *masks)


def warp_along(memory: Stored, path: CameraPath, size: Size, continued: int | None = None) -> Iterator[Warped]:
    """Warp memory into each pose of a path, one view at a time.

    The oldest memory of a place covers newer memory, so that a revisit returns to the first look. But a path that goes
    on from the frame `continued` starts with that frame's look, and hands over gradually.
    """
    index, handover = memory.index, int(np.clip(len(path) - 1, 1, HANDOVER))

    def source(frame: int, camera: CameraPath) -> SourceView:
        enlarged = _magnification(index, frame, camera) * size[0] / memory.size[0] / _MAGNIFIED
        return _source(ref(memory), frame, 2 ** int(np.clip(np.ceil(np.log2(enlarged)), 0, 4)))

    for start in range(0, len(path), _BATCH):
        for view, weights in enumerate(_plan(memory, path[start : start + _BATCH]), start):
            camera = path[view]
            layers = [
                Layer(source(frame, camera), weight, int(index.age[frame]), float(index.measured[frame]))
                for frame, weight in weights.items()
            ]
            if continued is not None and view < handover:
                opacity = np.cos(np.pi / 2 * view / handover) ** 2
                layers.append(Layer(source(continued, camera), max(weights.values()), -1, opacity))
            yield warp_layers(layers, camera, size)


def depth_between(neighbours: CameraPath, maps: Sequence[np.ndarray], view: CameraPath) -> np.ndarray:
    """Inverse depth in a view, from that of two frames close to it. What neither shows takes the farther of the two."""
    layers = [Layer(SourceView(neighbours[number], one)) for number, one in enumerate(maps)]
    inverse_depth = warp_layers(layers, view, size_of(maps[0])).inverse_depth
    return np.where(inverse_depth > 0, inverse_depth, np.minimum(*maps))


def warp_layers(layers: Sequence[Layer], camera: CameraPath, size: Size) -> Warped:
    """Show some source views from a camera, as `geometry.warp` does."""
    from ..geometry.warp import warp  # Importing torch takes seconds, which commands that never warp are spared.

    return warp(layers, camera, size)


@lru_cache(_CACHED_SOURCES)
def _source(reference: ReferenceType[Stored], frame: int, scale: int) -> SourceView:
    """A frame, read once however often its memory is warped. The cache must not keep the memory's files alive."""
    memory = reference()
    assert memory is not None
    return memory.source(frame, (memory.size[0] * scale, memory.size[1] * scale))


@lru_cache(1024)
def _still(reference: ReferenceType[Stored], frame: int) -> np.ndarray:
    """The cells of a frame's thumbnail that hold nothing which moves or was removed."""
    memory = reference()
    assert memory is not None
    marks = memory.marks(frame)
    return ~resized_mask(marks > 0, memory.index.grid) if marks.any() else np.ones(memory.index.grid[::-1], bool)


def _magnification(index: Index, frame: int, camera: CameraPath) -> float:
    """How much larger a frame's surfaces look from a camera, on average over those that are in its view."""
    points = pixels(index.inverse_depth[frame])
    u, v, inverse_depth = project(between(index.path[frame], camera)[0], points)
    seen = (np.maximum(np.abs(u - 0.5), np.abs(v - 0.5)) < 0.5) & (points[3] > 0)
    approach = float(np.mean(inverse_depth[seen] / points[3, seen])) if seen.any() else 1
    return approach * camera.intrinsics[0, 0] / index.path.intrinsics[frame, 0]


def _plan(memory: Stored, views: CameraPath) -> Iterator[dict[int, float]]:
    """For each view, the frames to warp into it, each with a weight that is larger the closer the frame is.

    The weights of the closest frames fade to almost nothing at the distance of the next closest, so that no view jumps
    when that one takes over.
    """
    index = memory.index
    has_colour = index.coloured.any(axis=(1, 2))
    coloured, plain = np.flatnonzero(index.original & has_colour), np.flatnonzero(index.original & ~has_colour)
    scale = index.typical_inverse_depth

    def distances(some: np.ndarray) -> np.ndarray:
        return view_distance(index.path.camera_to_world[some], views.camera_to_world[:, None], scale)

    best = coloured if len(coloured) else plain
    closest = best[np.argsort(distances(best), axis=1)[:, : _BLENDED + 1]]
    lists = shortlist(index, coloured, views, _CANDIDATES), shortlist(index, plain, views, _CANDIDATES // 2)
    # The shortlist takes frames from one place for repeats, but a moving thing hides other parts in each.
    nearby = spread(best[distances(best).min(axis=0) < _NEARBY], _MOMENTS)
    frames = np.unique(np.concatenate([*lists, *closest, nearby]))
    seen = visibility(index, frames, views, _CELLS, scenery=frames)
    # A frame that only may show a point is a last resort.
    depth = np.where(seen.shown > UNSURE, np.float32(1), seen.shown / 10)
    still = [_still(ref(memory), one) for one in frames.tolist()]
    colour = depth * looked_up(index.coloured[frames] & still, seen.cells)
    tables = np.array([colour * (seen.magnification < _BLURRED), colour, depth])
    for view, distance in enumerate(distances(frames)):
        weights, nearest = 1 / (distance + _SAME_VIEW), np.searchsorted(frames, closest[view])
        weights = np.maximum(weights - weights[nearest[_BLENDED:]].sum(), weights / 20)
        blended = [one for one in nearest[:_BLENDED].tolist() if weights[one] > _SLIGHT * weights[nearest[0]]]
        picks = _cover(tables[:, :, view], index.age[frames], distance, blended)
        yield {int(frames[one]): float(weights[one]) for one in picks}


def _cover(tables: np.ndarray, age: np.ndarray, distance: np.ndarray, given: list[int]) -> list[int]:
    """Pick frames that cover a view: with sharp colour from the oldest chunk on, then with any colour, then with depth.

    The three tables say, for each frame and cell, whether the frame shows it in those ways. Close frames are preferred,
    and the `given` ones are always picked.
    """
    sharp, colour, depth = tables
    everyone, covered = np.arange(len(age)), np.zeros(sharp.shape[1], np.float32)
    stages = [(sharp, np.flatnonzero(age == chunk), _WORTH_KEEPING, _MOST_SHARP) for chunk in np.unique(age)]
    stages += [(table, everyone, _LEAST_GAIN, _MOST_SOURCES) for table in (colour, depth)]
    picks = list(given)
    for table, rows, least, most in stages:
        covered = np.max([covered, *table[np.intersect1d(rows, picks)]], axis=0)
        picks += rows[cover_greedily(table[rows], covered, most - len(picks), least, 0.5 + distance[rows])].tolist()
    return picks
