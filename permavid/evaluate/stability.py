"""Whether a video holds steady: frozen and flat stretches, colour drift, jumps at joins, and edits that revert."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.projection import invert, typical_inverse_depth
from ..media.filters import grid, nearest
from ..media.images import resize
from .footage import Change, Footage, seen_from
from .poses import NO_REVISIT, Pair, Poses, Tolerance
from .score import Score

_PIXELS = 30_000
"""Colour, steps and reversion are measured at about this many pixels."""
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
_LEAST_CHANGE = 6
"""A pixel must differ by this many levels between the two looks in order to tell them apart."""
_IN_VIEW = 0.5
"""A frame must show over this share of the edited region in order to be judged."""
_REACH = 0.25
"""Where depth is known, the camera may stand this share of the region's distance from where it stood."""
_KNOWN = 0.8
"""The region's distance counts as known if over this share of it has depth."""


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
    frozen = judged & ~np.isin(stretches, [*alive])
    return Playback(cv2.cvtColor(colours[None], cv2.COLOR_RGB2Lab)[0], steps, flat, frozen)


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


def reversion(footage: Footage, revisits: Sequence[Pair], tolerance: Tolerance) -> Score:
    """Score the share of returning frames that are nearer the old look. By frame, 0 is the new look and 1 the old."""
    ends = [*(edit.frame for edit in footage.edits[1:]), len(footage)]
    paired, oldness = {later for _, later in revisits}, dict[int, float]()
    for edit, end in zip(footage.edits, ends, strict=True):
        oldness.update(_oldness(footage, edit, _nearby(footage, edit, end, tolerance), paired))
    if not oldness:
        return Score(missing="The camera never comes back to where an edit was made and looks at what changed.")
    return Score(float(np.mean([value > 0.5 for value in oldness.values()])), oldness)


def _nearby(footage: Footage, edit: Change, end: int, tolerance: Tolerance) -> list[int]:
    """List the frames after an edit, and before `end`, that were taken near enough to its place to be judged."""
    inverse_depth = invert(edit.depths[:, edit.mask]).max(axis=0)
    known = np.count_nonzero(inverse_depth) > _KNOWN * inverse_depth.size
    reach = _REACH / typical_inverse_depth(inverse_depth) if known else 0
    places = footage.path.camera_to_world[:, :3, 3]
    distances = np.linalg.norm(places[edit.frame + 1 : end] - places[edit.frame], axis=1)
    return (edit.frame + 1 + np.flatnonzero(distances <= max(reach, tolerance.metres))).tolist()


def _oldness(footage: Footage, edit: Change, frames: list[int], paired: set[int]) -> Iterator[tuple[int, float]]:
    """Rate each returning frame from 0, the new look, to 1, the old.

    A frame returns if it repeats a pose, or if the region has been out of view since the edit.
    """
    size, view, unbroken = grid(_PIXELS, footage.size), footage.path[edit.frame], edit.frame
    old, new = resize(edit.before, size), resize(edit.after, size)
    region = nearest(edit.mask.view(np.uint8), size).view(bool) & (cv2.absdiff(old, new).max(axis=2) >= _LEAST_CHANGE)
    shapes = [invert(nearest(depth, size)) for depth in edit.depths]
    for frame, image in zip(frames, footage.read(frames), strict=True):
        small, taken = resize(image, size), footage.path[frame]
        (as_old, has_old), (as_new, has_new) = (seen_from(view, shape, small, taken) for shape in shapes)
        seen = region & has_old & has_new
        if seen.sum() <= _IN_VIEW * region.sum():
            continue
        unbroken += frame == unbroken + 1
        if frame > unbroken or frame in paired:
            from_old, from_new = (float(cv2.absdiff(a, b)[seen].mean()) for a, b in ((as_old, old), (as_new, new)))
            yield frame, from_new / max(from_old + from_new, 1e-9)
