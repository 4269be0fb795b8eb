"""Memory as seen from new poses."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Protocol

import cv2
import numpy as np

from ..camera import CameraPath
from ..media.filters import Size
from .index import Index
from .shortlist import shortlist
from .sighting import BLURRED, Witness
from .source import Source
from .visibility import UNSURE, Survey
from .warp import Picture, paint

_BATCH = 8
"""Consecutive views that share one shortlist."""
_CANDIDATES, _CELLS, _MOST_SOURCES, _CACHED_SOURCES = 48, 700, 8, 20
_WORTH_KEEPING = 0.02
"""The share of a view for which older memory is used although newer memory covers it too."""
_BLENDED = 3
"""The closest frames, which are blended. The next closest sets the distance at which a frame's share has faded to 0."""
_SAME_VIEW, _FALLOFF = 0.005, 1
_MOST_EDITED = 4
HANDOVER = 12
"""The most frames over which the current view gives way to older memory of the same place."""


class Stored(Protocol):
    """What warping needs of a memory."""

    @property
    def index(self) -> Index: ...

    def source(self, frame: int, size: Size) -> Source: ...


@dataclass(frozen=True)
class Rendering:
    rgb: np.ndarray
    """uint8 T×H×W×3, black where not `known`."""
    depth: np.ndarray
    """T×H×W in metres, 0 where unknown. It outlasts colour after an edit."""
    known: np.ndarray
    """T×H×W, where the colour is valid."""
    sure: np.ndarray
    """T×H×W, where it is also fit to be kept: sharp, in place, and the same in the frames that show it."""


def render(memory: Stored, path: CameraPath, size: Size, continued: int | None = None) -> Rendering:
    shape = (len(path), size[1], size[0])
    result = Rendering(np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.float32), *np.empty((2, *shape), bool))

    def keep(view: int, picture: Picture) -> None:
        cv2.copyTo(picture.rgb, picture.known.view(np.uint8), result.rgb[view])
        result.known[view], result.sure[view] = picture.known, picture.sure
        np.divide(1, picture.inverse_depth, out=result.depth[view], where=picture.inverse_depth > 0)

    warp_along(memory, path, size, keep, continued)
    return result


def warp_along(
    memory: Stored, path: CameraPath, size: Size, take: Callable[[int, Picture], None], continued: int | None = None
) -> None:
    """Call `take` with each view's number and picture, from several threads.

    The oldest memory of a place comes first, so that a revisit returns to the first look. But a path that goes on from
    the frame `continued` starts with that frame's look, and hands over gradually.
    """
    index, source = (
        memory.index,
        lru_cache(_CACHED_SOURCES)(lambda frame: Source.of_view(memory.source(frame, size), size)),
    )
    handover = int(np.clip(len(path) - 1, 1, HANDOVER))

    def paint_view(view: int, frames: dict[int, float]) -> None:
        def witness(frame: int, rank: int, closeness: float, strength: float) -> Witness:
            return Witness(source(frame), rank, closeness, strength)

        witnesses = [witness(one, int(index.age[one]), frames[one], float(index.measured[one])) for one in frames]
        if continued is not None and view < handover:
            witnesses.append(witness(continued, -1, max(frames.values()), np.cos(np.pi / 2 * view / handover) ** 2))
        take(view, paint(witnesses, path[view], size, getattr(memory, "blends", True)))

    def plan(start: int) -> list[dict[int, float]]:
        return _plan(index, path[start : start + _BATCH])

    with ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), 4)) as pool:
        plans = chain.from_iterable(pool.map(plan, range(0, len(path), _BATCH)))
        list(pool.map(paint_view, range(len(path)), plans))


def _plan(index: Index, views: CameraPath) -> list[dict[int, float]]:
    """For each view, the frames to warp into it, with how close each is."""
    has_colour = index.coloured.any(axis=(1, 2))
    coloured, plain = np.flatnonzero(index.original & has_colour), np.flatnonzero(index.original & ~has_colour)
    anyone = coloured if len(coloured) else plain
    closest = anyone[np.argsort(view_distance(index, anyone, views), axis=1)[:, : _BLENDED + 1]]
    lists = [shortlist(index, coloured, views, _CANDIDATES), shortlist(index, plain, views, _CANDIDATES // 2)]
    frames = np.unique(np.concatenate([*lists, *closest]).astype(int))
    sightings = Survey.of(index, frames, views, _CELLS).shown_by(frames)
    shows = np.where(sightings.weight > UNSURE, np.float32(1), sightings.weight / 10)
    colour = shows * index.coloured.ravel().take(sightings.cell)
    sharp = colour * (sightings.distance < BLURRED)
    tables = [sightings.table(values).reshape(len(frames), len(views), -1) for values in (sharp, colour, shows)]
    distances = view_distance(index, frames, views)
    plans = []
    for view, distance in enumerate(distances):
        picks = _choose([table[:, view] for table in tables], index.age[frames], distance)
        apart = dict(zip(frames.tolist(), (distance + _SAME_VIEW).tolist(), strict=True))
        faded = apart[closest[view, -1]] ** -_FALLOFF * (closest.shape[1] > _BLENDED)
        chosen = [*frames[picks].tolist(), *closest[view, :_BLENDED].tolist()]
        plans.append({one: max(apart[one] ** -_FALLOFF - faded, 0.05 * apart[one] ** -_FALLOFF) for one in chosen})
    return plans


def _choose(tables: list[np.ndarray], age: np.ndarray, distance: np.ndarray) -> list[int]:
    """Cover a view with sharp colour from the oldest chunk on, then with any colour, then with depth."""
    sharp, colour, depth = tables
    covered = np.zeros(sharp.shape[1], np.float32)
    everyone = np.arange(len(age))
    by_age = [(sharp, np.flatnonzero(age == chunk), _WORTH_KEEPING, _MOST_SOURCES - 3) for chunk in np.unique(age)]
    picks: list[int] = []
    for table, rows, least, most in [
        *by_age,
        (colour, everyone, 0, _MOST_SOURCES),
        (depth, everyone, 0, _MOST_SOURCES),
    ]:
        while len(picks) < most:
            gains = np.maximum(table[rows] - covered, 0).mean(axis=1)
            if gains.max() <= least:
                break
            picks.append(int(rows[np.argmax(gains * (gains > least) / (0.5 + distance[rows]))]))
            np.maximum(covered, table[picks[-1]], out=covered)
    return picks


def view_distance(index: Index, frames: np.ndarray, views: CameraPath) -> np.ndarray:
    """views × frames: metres apart, at a third of their worth, plus about the radians between their headings."""
    stored, wanted = index.path.camera_to_world[frames, :3], views.camera_to_world[:, None, :3]
    apart = np.linalg.norm(stored[..., 2:] - wanted[..., 2:], axis=2)
    return apart[..., 0] + apart[..., 1] / 3
