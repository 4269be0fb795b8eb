"""Undoing a chunk's colour drift by comparing it with memory of the same surfaces."""

import cv2
import numpy as np

from ..geometry.fitting import robust_fit
from ..media.filters import grid
from ..media.images import resize, size_of
from .rendering import HANDOVER, Rendering

_TO_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 2, 0, -1 / 2], [-1 / 4, 1 / 2, -1 / 4]])
"""This matrix turns RGB into brightness and two axes of hue."""
_UNCHANGED = np.eye(3, 4)
"""The correction that does nothing. A correction is a 3×4 matrix on (red, green, blue, 1)."""
_CELLS = 8000
"""The number of pixels to which pictures are shrunk to be compared."""
RENDERED_CELLS = 9 * _CELLS
"""Memory is warped at a finer scale than it is compared at. The blur of warping would be read as a lack of contrast."""
_SMOOTHING = 2
"""The blur, in those pixels, that keeps a small misalignment from showing in the comparison."""
_LEAST_OVERLAP = 0.08
"""A frame is compared only if memory has this share of it."""
_LEAST_LIKENESS = 0.6
"""Below this correlation the two pictures don't show the same things, and their colours say nothing."""
_MOST_GAIN = 2.0
"""A frame that would need a larger factor either way has changed for a reason, and has not drifted."""
_SAME_SPREAD = 0.03
"""About this much more or less contrast comes of warping alone, and would add up from chunk to chunk."""
_NOTICEABLE = 0.75
"""A correction that changes a frame by fewer levels of 255 is left out."""
_NOTICEABLE_AT_END = 1.5
"""The same limit at a chunk's end, where memory is sparse and magnified, and so errs more."""
_ODD = 3
"""Levels by which a frame's correction may stray from the others' line, beyond what is usual, before it counts less."""


def match_memory(
    frames: np.ndarray, keys: np.ndarray, remembered: Rendering, continued: Rendering, moving: np.ndarray
) -> np.ndarray:
    """Correct T×H×W×3 frames, given renderings of memory at the frames numbered `keys`, and what is `moving` in each.

    The correction changes linearly over the chunk, so it can't flicker, and holds where memory runs out. The first
    frame is the current view, whose look may differ from older memory's. So that the join doesn't show, the second
    frame is matched to that look, `continued`, and the correction eases from there onto its line.
    """
    size = grid(_CELLS, size_of(frames[0]))

    def fitted(frame: int, seen: Rendering, view: int) -> tuple[np.ndarray | None, float]:
        # Magnified memory is a blur, and would be read as a lack of contrast.
        rgb, sure = seen.rgb[view], (seen.sure if seen.sharp is None else seen.sharp)[view]
        still = resize(moving[frame].astype(np.float32), size) == 0
        known = still & (resize(sure.astype(np.float32), size) > 0.999)
        return _fit(resize(frames[frame], size), resize(rgb, size), known), known.mean()

    fits = ((key, fitted(key, remembered, view)) for view, key in enumerate(keys))
    found = [(key, matrix, share) for key, (matrix, share) in fits if matrix is not None]
    if not found:
        return frames
    times, corrections, shares = map(np.array, zip(*found, strict=True))
    sample = np.pad(frames[keys, ::8, ::8].reshape(-1, 3).astype(np.float32), ((0, 0), (0, 1)), constant_values=1)

    def levels(change: np.ndarray) -> float:
        return float(np.abs(sample @ change.reshape(3, 4).T).mean())

    numbers = np.arange(len(frames))
    matrices = _steady(times, corrections, shares, sample, numbers)
    if levels(matrices[0] - _UNCHANGED) < _NOTICEABLE and levels(matrices[-1] - _UNCHANGED) < _NOTICEABLE_AT_END:
        return frames
    if easing := min(HANDOVER, len(frames) - 2):
        opening = fitted(1, continued, 0)[0]
        left = np.cos(np.pi / 2 * ((numbers - 1) / easing).clip(0, 1)) ** 2
        opening = _UNCHANGED if opening is None or levels(opening - _UNCHANGED) < _NOTICEABLE else opening
        matrices += left[:, None, None] * (opening - matrices[1])
    corrected = np.empty_like(frames)
    for frame, matrix, result in zip(frames, matrices, corrected, strict=True):
        cv2.transform(frame, matrix, result)
    return corrected


def _steady(
    times: np.ndarray, corrections: np.ndarray, shares: np.ndarray, colours: np.ndarray, frames: np.ndarray
) -> np.ndarray:
    """Fit a line in time to the corrections found at some frames, and give its value at all `frames`.

    The fit is in a basis where the size of a correction is about the levels by which it changes the N×4 `colours`.
    """
    basis = 2 * np.linalg.cholesky(colours.T.astype(float) @ colours / len(colours) + np.eye(4) / 100)
    terms, target = min(len(times), 2), (corrections @ basis).reshape(-1, 12)
    line = robust_fit(np.vander(times, terms), target, lambda off: np.median(off) + _ODD, weights=shares, strict=True)
    return (np.vander(frames.clip(times[0], times[-1]), terms) @ line).reshape(-1, 3, 4) @ np.linalg.inv(basis)


def _fit(frame: np.ndarray, remembered: np.ndarray, known: np.ndarray) -> np.ndarray | None:
    """Find the correction that gives a frame the colours of memory, or None if the two can't be compared.

    It matches means and spreads. Regression would read every misalignment as a loss of contrast.
    """
    usable = known & (np.maximum(frame, remembered).max(axis=2) < 252)
    if usable.mean() < _LEAST_OVERLAP:
        return None
    ours, theirs = (_smoothed(picture, usable, _SMOOTHING) for picture in (frame, remembered))
    if min(ours[:, 0].std(), theirs[:, 0].std()) < 0.5 or np.corrcoef(ours[:, 0], theirs[:, 0])[0, 1] < _LEAST_LIKENESS:
        return None
    # What was seen from afar is blurrier, and so has less contrast. The frame gets the blur that fits memory best.
    blur = _smoothed(frame, usable, 1.5 * _SMOOTHING) - ours
    centred = [(values - values.mean(axis=0)).ravel() for values in (ours, blur, theirs)]
    plain, blurred = np.linalg.lstsq(np.transpose(centred[:2]), centred[2], rcond=None)[0]
    ours = ours + blur * np.clip(blurred / max(plain, 1 / _MOST_GAIN), -1, 3)
    matrix = _match_moments(ours, theirs)
    error = np.linalg.norm(ours @ matrix[:, :3].T + matrix[:, 3] - theirs, axis=1)
    alike = error <= 3 * np.median(error) + 1  # leaves out things that moved or were drawn anew
    matrix = _match_moments(ours[alike], theirs[alike])
    if not all(1 / _MOST_GAIN < gain < _MOST_GAIN for gain in np.diag(matrix)):
        return None
    matrix[:, :3] = matrix[:, :3] @ _TO_OPPONENT
    return np.linalg.solve(_TO_OPPONENT, matrix)


def _smoothed(picture: np.ndarray, usable: np.ndarray, sigma: float) -> np.ndarray:
    """Blur the usable pixels among themselves, and list them as opponent colours."""
    weight = usable.astype(np.float32)
    blurred, total = (cv2.GaussianBlur(values, (0, 0), sigma) for values in (picture * weight[..., None], weight))
    return blurred[usable] / total[usable, None] @ _TO_OPPONENT.T


def _match_moments(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Find the gain, contrast, saturation and tint that match two sets of opponent colours, as a 3×4 matrix."""
    mean, wanted = ours.mean(axis=0), theirs.mean(axis=0)
    level = max(mean[0], 1e-3)
    gain = wanted[0] / level

    def spread_ratio(axes: slice, prior: float) -> float:
        """Compare the spreads along some axes. A picture that varies by less than `prior` levels gets the gain."""
        before, after = (colours[:, axes].var(axis=0).sum() for colours in (ours, theirs))
        excess = np.sqrt((after + (gain * prior) ** 2) / (before + prior**2)) - gain
        return float(gain + excess * excess**2 / (excess**2 + _SAME_SPREAD**2))

    contrast, saturation = spread_ratio(slice(0, 1), 12), spread_ratio(slice(1, 3), 3)
    matrix = np.eye(3, 4) * np.array([contrast, saturation, saturation])[:, None]
    matrix[0, 3] = wanted[0] - contrast * mean[0]
    matrix[1:, 0] = (wanted[1:] - saturation * mean[1:]) / level
    return matrix
