"""What one pass over every frame shows: frozen and flat stretches, colour drift, and jumps at joins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..media.filters import grid
from ..media.images import resize
from .footage import Footage
from .poses import NO_REVISIT, Pair, Poses
from .score import Score

_PIXELS = 30_000
"""Colour and steps are measured at about this many pixels."""
_THUMBNAIL_PIXELS = 600
"""Freezing is judged at about this many, where grain and flicker average out."""
_STRETCH = 100
"""A picture must change over this much camera travel, in tolerances: 25 degrees or a metre."""
_LEAST_STRETCH = 20
"""A path with less travel than this is not judged for freezing."""
_FROZEN = 0.06
"""A stretch is frozen if it changes by less than this share of its contrast."""
_FLAT = 2.0
"""A frame is flat if its standard deviation is under this many levels."""
_NEIGHBOURS = 3
"""How many steps on each side of a join give the usual step there."""
_NOISE = 0.25
"""This many levels are added to every step, so that steps too small to see give no large ratio."""


@dataclass(frozen=True, eq=False)
class Playback:
    """What one pass over a video shows, as arrays with a value for each frame."""

    colours: np.ndarray
    """Each frame's mean colour, in CIELAB."""
    steps: np.ndarray
    """The mean absolute change from the frame before, in levels."""
    flat: np.ndarray
    frozen: np.ndarray


def play(footage: Footage, poses: Poses, tick: Callable[[], None]) -> Playback:
    count, stretches = len(footage), _stretches(poses.travel())
    colours, steps, flat, alive = np.empty((count, 3), np.float32), np.zeros(count), np.empty(count, bool), set()
    size, thumbnail_size = grid(_PIXELS, footage.size), grid(_THUMBNAIL_PIXELS, footage.size)
    cuts, previous = {0, *(edit.frame for edit in footage.edits)}, None
    for number, frame in enumerate(footage.read(range(count))):
        small = resize(frame, size)
        thumbnail = resize(small, thumbnail_size).astype(np.float32)
        mean, deviation = cv2.meanStdDev(small)
        colours[number], flat[number] = mean[:, 0] / 255, deviation.max() < _FLAT
        steps[number] = 0 if previous is None else cv2.norm(small, previous, cv2.NORM_L1) / small.size
        if number in cuts or stretches[number] != stretches[number - 1]:
            anchor = thumbnail
        elif (thumbnail - anchor).std(axis=(0, 1)).max() > _FROZEN * anchor.std(axis=(0, 1)).max():
            alive.add(stretches[number])
        previous = small
        tick()
    judged = (stretches >= 0) & (np.bincount(stretches + 1)[stretches + 1] > 1)
    return Playback(
        cv2.cvtColor(colours[None], cv2.COLOR_RGB2Lab)[0], steps, flat, judged & ~np.isin(stretches, [*alive])
    )


def _stretches(travel: np.ndarray) -> np.ndarray:
    """Divide the frames into numbered stretches of about equal travel. All get -1 if the camera barely moves."""
    if travel[-1] < _LEAST_STRETCH:
        return np.full(len(travel), -1)
    count = int(np.clip(travel[-1] // _STRETCH, 1, max(1, len(travel) // 8)))
    return np.minimum(travel / travel[-1] * count, count - 1).astype(int)


def drift(footage: Footage, playback: Playback, revisits: Sequence[Pair]) -> dict[str, Score]:
    """Score each chunk's colour drift in ΔE, at revisits and against the first chunk.

    The latter moves with the content too.
    """
    relit = [edit.frame for edit in footage.edits if edit.scope == "global"]
    starts = sorted({0, *footage.joins, *relit} - {frame + 1 for frame in relit})
    earlier, later = np.array(revisits, int).reshape(-1, 2).T
    by_chunk, by_revisit = {}, {}
    for start, end in zip(starts, [*starts[1:], len(footage)], strict=True):
        colour = playback.colours[start:end].mean(axis=0)
        if start in (0, *relit):
            first = colour
        else:
            by_chunk[start] = float(np.linalg.norm(colour - first))
        if (own := (later >= start) & (later < end)).any():
            shifts = playback.colours[later[own]] - playback.colours[earlier[own]]
            by_revisit[start] = float(np.linalg.norm(shifts.mean(axis=0)))
    return {
        "drift.revisits": Score.mean(by_revisit, NO_REVISIT),
        "drift.chunks": Score.mean(by_chunk, "No look lasts for two chunks."),
    }


def jumps(footage: Footage, playback: Playback) -> Score:
    """Score the step across each join, over the usual step on its faster side. 1 is a join that doesn't show."""
    steps = playback.steps + _NOISE
    steps[[0, *(edit.frame for edit in footage.edits)]] = np.nan
    ratios = {}
    for join in footage.joins:
        sides = steps[max(join - _NEIGHBOURS, 0) : join], steps[join + 1 : join + 1 + _NEIGHBOURS]
        usual = [np.nanmedian(side) for side in sides if np.isfinite(side).any()]
        if usual and np.isfinite(steps[join]):
            ratios[join] = float(steps[join] / max(usual))
    return Score.mean(ratios, "The video has no join between chunks.")
