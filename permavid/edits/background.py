"""Filling a hole in one frame with the real pixels that other frames have of the same place.

Poses and depth say roughly where each other frame, a donor, shows the hole. Optical flow between the two pictures
around the hole makes that exact, and follows a background that moves. What still differs around the hole, such as a
change of exposure, is continued smoothly across it and taken out. Donors are then averaged, and each counts for more
the nearer it is in time and the better it fitted.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.projection import TYPICAL_INVERSE_DEPTH, between, pixels, project
from ..geometry.visibility import depth_gap, depth_test
from ..media.filters import (
    blur,
    displaced,
    distance_to,
    fill_holes,
    grow,
    magnitude,
    optical_flow,
    parts,
    sample,
    shrink,
)
from ..media.images import size_of
from .windows import Window

_SURROUNDINGS = 24
"""Pixels around a hole in which the pictures are compared. Flow needs a few of its patches' widths there."""
_COMPACT = 0.35
"""The least share of its window that a hole and its surroundings must fill in order to be aligned in one piece."""
_ENOUGH = 4
"""How many donors a pixel should have. Averaging a few cancels noise and small errors; more only blur."""
_WORTH_ALIGNING = 0.03
"""The share of a hole that a donor must add to, unless it shows pixels that no other does."""
_CHECKED = 1000
"""How many of a hole's pixels are looked up in a donor to tell whether it is worth aligning."""
_OCCLUDES = 0.3
"""The gap in depth by which a donor's surface must be nearer to hide a background whose depth is known."""
_MOST_DONORS = 12
"""The most donors that are aligned for one hole, which bounds the cost of a frame."""
_NOISE = 2.0
"""The difference, in levels of 255, that compression alone leaves between two frames."""
_OTHER_THING = 40
"""The difference, in the same levels, above which two frames show different things at a pixel."""
_RIM = 4
"""Pixels beside a hole in which flow and colour are unreliable, and over which both are smoothed."""
_AT_EACH_SPACING = 7
"""How many frames to either side are tried at each spacing of 1, 2, 4 and so on."""
_FALLOFF = 2.5
"""The power by which a donor's weight falls with its distance in time. Less lets passing things leave ghosts."""
_ROUNDS = 2
"""Rounds of flow. The first sees the hole's rim misplaced, and so finds only part of the shift."""


@dataclass(frozen=True)
class FrameView:
    """A frame at a small size, with its camera, its H×W inverse depth and its colour."""

    camera: CameraPath
    inverse_depth: np.ndarray
    rgb: np.ndarray
    valid: np.ndarray
    """H×W, false where the frame doesn't show the background."""


@dataclass(frozen=True)
class Donor:
    """Another frame from which pixels may be taken."""

    view: Callable[[], FrameView]
    """Reads it at the working size."""
    weight: float
    picture: Callable[[], np.ndarray]
    """Reads the same picture at full size. It is called only if the frame is used."""


@dataclass(frozen=True)
class _Aligned:
    """A donor, as it lies in a window of the frame that is being filled."""

    donor: Donor
    places: np.ndarray
    """h×w×2: where each pixel is in the donor, as fractions of its picture."""
    correction: np.ndarray
    """h×w×3: the levels that are added to the donor's colour."""
    weight: np.ndarray


def nearby_frames(frame: int, usable: np.ndarray) -> list[tuple[int, float]]:
    """Choose frames to try as donors among those that a mask calls `usable`, the nearest first, each with its weight.

    They are all the close ones, and ever sparser ones to both ends of the clip, so their number hardly grows with it.
    The sparse ones lie on multiples of their spacing, so that neighbouring frames share them.
    """
    spacings = 2 ** np.arange(len(usable).bit_length())[:, None]
    others = (frame // spacings + np.arange(-_AT_EACH_SPACING, _AT_EACH_SPACING + 2)) * spacings
    distinct = np.setdiff1d(others.clip(0, len(usable) - 1), frame).tolist()
    nearest_first = sorted(distinct, key=lambda other: abs(other - frame))
    return [(other, abs(other - frame) ** -_FALLOFF) for other in nearest_first if usable[other]]


def fill_from(
    target: FrameView, picture: np.ndarray, donors: Sequence[Donor], hole: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill a `hole`, which lies among the pixels of a view that are not `valid`, in a copy of its full-size `picture`.

    The view's depth must be that of the background; where it is unknown, its surroundings are continued. `donors`
    are the other frames, the best first. The result is the picture and, at the view's size, where it was filled.
    """
    picture, found = picture.copy(), np.zeros_like(target.valid)
    inverse_depth = fill_holes(target.inverse_depth, target.inverse_depth > 0, TYPICAL_INVERSE_DEPTH)
    points = pixels(inverse_depth).reshape(4, *hole.shape)
    scale = np.divide(picture.shape[:2], hole.shape)
    for window, wanted in _pieces(hole):
        aligned = _aligned_donors(target, window, points[(slice(None), *window)], wanted, donors)
        if (filled := wanted & (sum(one.weight for one in aligned) > 0)).any():
            found[window] |= filled
            rows, columns = (
                slice(round(side.start * factor), round((side.start + length) * factor))
                for side, length, factor in zip(window, wanted.shape, scale, strict=True)
            )
            _blend_into(picture[rows, columns], aligned, filled)
    return picture, found


def _pieces(hole: np.ndarray) -> Iterator[tuple[Window, np.ndarray]]:
    """List windows that cover a hole and its surroundings, each with the mask of its own part of the hole.

    The work grows with a window's area, so a thin, bent part, such as the border of a steadied frame, is cut in two.
    """
    for window, part in parts(grow(hole, _SURROUNDINGS)):
        if part.mean() >= _COMPACT:
            yield window, hole[window] & part
            continue
        along = np.indices(part.shape)[np.argmax(part.shape)] / max(part.shape)
        for half in (along < 0.5, along >= 0.5):
            piece = np.zeros_like(hole)
            piece[window] = hole[window] & part & half
            yield from _pieces(piece)


def clean_plate(target: FrameView, others: Iterable[FrameView]) -> np.ndarray:
    """A frame's colour with nothing passing through it, from other frames that are spread over a long time.

    Each is warped by the frame's depth and matched to its exposure. A slow shadow lies on a place in many of them, but
    only ever darkens it. So each pixel is taken from the frame at the upper quartile of brightness, not at the median.
    """
    points = pixels(fill_holes(target.inverse_depth, target.inverse_depth > 0, TYPICAL_INVERSE_DEPTH))
    own = cv2.cvtColor(target.rgb, cv2.COLOR_RGB2GRAY) + np.float32(1)
    pictures, brightness = [target.rgb], [np.zeros_like(own)]  # The frame's own pixel stays if no other shows it.
    for other in others:
        places = np.dstack(project(between(target.camera, other.camera)[0], points)[:2]).reshape(*own.shape, 2)
        picture, shown = _sample(other.rgb, places.clip(-1, 2), cv2.INTER_LINEAR), _shown(other, places.clip(-1, 2))
        if (both := shown & target.valid).any():
            theirs = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) + np.float32(1)
            gain = float(np.median(own[both] / theirs[both]))
            pictures.append(cv2.convertScaleAbs(picture, alpha=gain))
            brightness.append(np.where(shown, gain * theirs, -1))
    quartile = np.greater(brightness, 0).sum(axis=0, keepdims=True) // 4
    chosen = np.take_along_axis(np.argsort(np.negative(brightness), axis=0), quartile, axis=0)
    return np.take_along_axis(np.array(pictures), chosen[..., None], axis=0)[0]


def _aligned_donors(
    target: FrameView, window: Window, points: np.ndarray, wanted: np.ndarray, donors: Sequence[Donor]
) -> list[_Aligned]:
    """Align donors in turn, passing over those that add little, until every wanted pixel has enough of them."""
    aligned, counts = [], np.zeros(wanted.shape, np.uint8)
    some = sample(wanted, _CHECKED)
    guessed = target.inverse_depth[window].ravel()[some] == 0
    for donor in donors:
        matrix = between(target.camera, (view := donor.view()).camera)[0]
        found, have = depth_test(matrix, points.reshape(4, -1)[:, some], view.inverse_depth), counts.ravel()[some]
        shown = (found.unoccluded(_OCCLUDES) | found.inside & guessed) & view.valid.ravel()[found.cells]
        if (shown & (have == 0)).any() or (shown & (have < _ENOUGH)).mean() >= _WORTH_ALIGNING:
            aligned.append(_align(target, window, donor, matrix, points))
            counts += aligned[-1].weight > 0
            if len(aligned) == _MOST_DONORS or counts[wanted].min() >= _ENOUGH:
                break
    return aligned


def _align(target: FrameView, window: Window, donor: Donor, matrix: np.ndarray, points: np.ndarray) -> _Aligned:
    """Refine where a window's pixels lie in a donor, by optical flow over the surroundings that both pictures show."""
    view = donor.view()
    own, visible = target.rgb[window], target.valid[window]
    u, v, inverse_depth = (one.reshape(visible.shape) for one in project(matrix, points.reshape(4, -1)))
    places = np.dstack([u, v]).clip(-1, 2)
    in_picture = grow(np.abs(places - 0.5).max(axis=2) < 0.5, _RIM)
    theirs, shown = _sample(view.rgb, places), _shown(view, places)
    for _ in range(_ROUNDS if min(visible.shape) >= _SURROUNDINGS else 0):
        # Each picture's hole is covered with the other's pixels, so that the flow never follows the thing removed.
        first, second = (cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (own, theirs))
        shift = optical_flow(np.where(visible, first, second), np.where(shown, second, first))
        shift = blur(fill_holes(shift, shrink(visible & shown, 1.5 * _RIM)), _RIM)
        moved = displaced(places, shift)
        better, better_shown = _sample(view.rgb, moved), _shown(view, moved)
        # Flow that went astray would bring in pixels that no other donor has, and that nothing would outvote.
        compared = (visible & shown).view(np.uint8)
        if cv2.norm(own, better, cv2.NORM_L1, compared) >= cv2.norm(own, theirs, cv2.NORM_L1, compared):
            break
        places, theirs, shown = moved, better, better_shown & in_picture
    # A large residual is some other thing in one of the pictures, and says nothing of their exposure.
    residual, both = own.astype(np.float32) - theirs, visible & shown
    alike = both & (magnitude(residual) < _OTHER_THING)
    correction, error = blur(fill_holes(residual, alike), _RIM), blur(fill_holes(magnitude(residual), both), _RIM)
    occluded = depth_gap(_sample(view.inverse_depth, places, cv2.INTER_NEAREST), inverse_depth) > _OCCLUDES
    feather = (distance_to(~shown | occluded & (target.inverse_depth[window] > 0)) / _RIM).clip(max=1)
    feather *= 2 * alike.sum() >= both.sum()  # Otherwise the donor shows some other place, as from behind a wall.
    return _Aligned(donor, places, correction, donor.weight * feather / (error + _NOISE))


def _blend_into(picture: np.ndarray, aligned: list[_Aligned], filled: np.ndarray) -> None:
    """Write the donors' weighted mean into the `filled` pixels of a full-size window.

    Those are often a thin line across a large window, so only they are looked up, laid out as a square for OpenCV.
    """
    size, weights = size_of(picture), np.sum([one.weight for one in aligned], axis=0) + 1e-20
    inside = np.argwhere(cv2.resize(filled.astype(np.float32), size) > 0.25)
    side = math.isqrt(len(inside)) + 1
    inside = np.resize(inside, (side, side, 2))
    at = ((inside[..., ::-1] + 0.5) / size).astype(np.float32)
    total, covered = np.zeros((side, side, 3), np.float32), np.full((side, side, 1), 1e-6, np.float32)
    for one in aligned:
        share, places, correction = (
            _sample(part, at, cv2.INTER_LINEAR) for part in (one.weight / weights, one.places, one.correction)
        )
        if share.any():
            total += share[..., None] * (_sample(one.donor.picture(), places) + correction)
            covered += share[..., None]
    picture[inside[..., 0], inside[..., 1]] = np.rint(total / covered).clip(0, 255)


def _sample(
    picture: np.ndarray, places: np.ndarray, how: int = cv2.INTER_CUBIC, border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    width, height = size_of(picture)
    return cv2.remap(picture, places[..., 0] * width - 0.5, places[..., 1] * height - 0.5, how, borderMode=border)


def _shown(view: FrameView, places: np.ndarray) -> np.ndarray:
    """Which places lie in a view's picture, on pixels that are valid."""
    return _sample(view.valid.view(np.uint8), places, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT).view(bool)
