"""Finding a piece of one picture in another, to a fraction of a pixel, with the exposure and blur that it has there.

The other picture is first rectified: warped into the piece's own pixels by a rough homography, which poses and depth
supply. What is left is a small homography. Gauss-Newton steps fit it on local contrast, which exposure leaves alone.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np

from ..geometry.fitting import robust_fit
from ..media.filters import LUMA, Size, blur, correlation, local_contrast, square
from ..media.images import resize, size_of
from .windows import rescaling, shifting, warped

_SIDE = 128
"""The longer side to which a larger piece is shrunk, so that the cost doesn't depend on its size."""
_MARGIN = 24
"""Pixels of the shrunk piece by which the rough homography may miss."""
_BORDER = 4
"""Pixels from the border of either picture within which local contrast is false, for want of surroundings."""
_SAMPLES = 2500
"""The most pixels that take part in a fit. Those with the strongest edges are taken."""
_STEPS = 6
"""The most Gauss-Newton steps at each of the two scales."""
_STIFFNESS = np.array([1.5, 1.5, 0.3, 1.5, 1.5, 0.3, 5, 5]) * 1e-3
"""How firmly each entry of the homography stays as predicted. Without that, a lone edge would let it slip along."""
_FAINT = 20
"""Pictures are divided by this, so that `local_contrast` doesn't amplify details of under two levels. On a plain
surface those are reflections and shadows, which move."""
_FOUND = 0.45
"""The correlation of local contrast above which a fit is taken to be right. Chance gives up to 0.3."""
_FOUND_BY_SEARCH = 0.6
"""The same for a fit far from the prediction, where there were many more chances of a false one."""
_FARTHEST = 0.05
"""The share of the picture by which a match may lie from the prediction. Farther off it is of something alike."""
_LEAST_IN_VIEW = 0.3
"""The share of a piece that must lie within the other picture, for a fit to mean anything."""
_EXPOSURE_SPREAD = 0.1
"""The share by which a pixel's change of brightness may differ from the rest, and still count half."""
_DARK = 12
"""Levels that are added to both sides of a ratio of brightness, since near black it is only noise."""
_RESAMPLING_BLUR = 0.5
"""The variance, in square pixels, of the blur that resampling and video codecs cause. It is not passed on."""
_LESS_SHARP = 0.65
"""The share of a piece's fine detail, by energy, below which another picture of it counts as blurred."""
_MOST_BLUR = 40
"""The greatest variance of a blur, in square pixels of the shrunk piece."""


@dataclass(frozen=True)
class Fit:
    """How a piece of one picture appears in another. By default it lies where it was predicted, and looks the same."""

    correction: np.ndarray = field(default_factory=lambda: np.eye(3))
    """The 3×3 homography within the piece's own pixels that the rough one must be multiplied by, from the right."""
    gain: np.ndarray = field(default_factory=lambda: np.ones(3))
    """The factor for each colour channel that gives the piece the other picture's exposure."""
    blur: np.ndarray = field(default_factory=lambda: np.zeros((2, 2)))
    """The 2×2 covariance, in the piece's pixels, of the Gaussian that makes it as blurred as the other picture."""
    found: bool = True
    """False if the pictures showed no match."""
    depth_scale: float = 1.0
    """The other frame's own inverse depth at the piece, over the one that the poses predict."""

    @property
    def row(self) -> np.ndarray:
        """All the fields as one row of numbers, which is how an edit's file stores them."""
        return np.concatenate([np.ravel(value) for value in vars(self).values()])

    @classmethod
    def of_row(cls, row: np.ndarray) -> Fit:
        return cls(row[:9].reshape(3, 3), row[9:12], row[12:16].reshape(2, 2), row[16] > 0.5, float(row[17]))


class Template:
    """A piece of a picture, prepared for being found in many others."""

    def __init__(self, picture: np.ndarray, weights: np.ndarray) -> None:
        """The H×W `weights` say how much each pixel of the uint8 picture counts."""
        width, height = size_of(picture)
        scale = min(1, _SIDE / max(width, height))
        self._size = max(2, round(width * scale)), max(2, round(height * scale))
        self._enlarge = rescaling(self._size, (width, height))
        self._colour, self._weights = resize(picture, self._size).astype(np.float32), resize(weights, self._size)
        gray = self._colour @ LUMA
        inside = cv2.erode(np.ones_like(gray), square(_BORDER), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        self._levels = [_Level(gray, self._weights * inside, step) for step in (2, 1)]

    def match(
        self, picture: np.ndarray, trust: np.ndarray, homography: np.ndarray, gain: np.ndarray, stiffness: float = 1
    ) -> Fit:
        """Find the piece near where a `homography` from its pixels puts it, and near the exposure of `gain`.

        `trust` is uint8 H×W: how likely each pixel of the picture is to show the piece's surface, from 0 to 255. A
        `stiffness` above 1 says that the homography is surer than usual, so that only clear details can move it.
        """
        padded = self._size[0] + 2 * _MARGIN, self._size[1] + 2 * _MARGIN
        matrix = homography @ self._enlarge @ shifting(-_MARGIN, -_MARGIN)
        colour, trust = _rectified(picture, matrix, padded), warped(trust, matrix, padded, cv2.BORDER_CONSTANT)
        trust = cv2.erode(trust, square(_BORDER))
        contrasts = [level.contrast(colour @ LUMA) for level in self._levels]
        moved, score = self._refined(contrasts, trust, np.zeros(2), stiffness * _STIFFNESS)
        if score < _FOUND and stiffness < 2:
            moved, score = self._refined(contrasts, trust, self._levels[0].search(contrasts[0]), _STIFFNESS)
            score -= _FOUND_BY_SEARCH - _FOUND
        middle = np.append(np.divide(self._size, 2), 1)
        shift = np.linalg.norm((moved @ middle - middle)[:2]) * magnification(matrix, padded)
        found = bool(score >= _FOUND and shift < _FARTHEST * max(size_of(picture)))
        moved = moved if found else np.eye(3)
        colour, trust = (warped(one, shifting(_MARGIN, _MARGIN) @ moved, self._size) for one in (colour, trust))
        weights = self._weights * trust / 255
        measured, agreeing = _gain(self._colour, colour, weights, gain)
        gain = measured if found or agreeing > 0.7 else gain
        spread = np.zeros((2, 2))
        if found:  # Where the picture has fewer pixels on the piece, rectifying has blurred it more.
            stretch = np.linalg.pinv(_jacobian(matrix, padded))
            resampling = _RESAMPLING_BLUR * (np.eye(2) + stretch @ stretch.T) / 2
            spread = _blur_between(self._colour * gain @ LUMA, colour @ LUMA, weights, resampling)
        enlarge = self._enlarge
        return Fit(enlarge @ moved @ np.linalg.inv(enlarge), gain, enlarge[:2, :2] @ spread @ enlarge[:2, :2], found)

    def _refined(
        self, contrasts: list[np.ndarray], trust: np.ndarray, shift: np.ndarray, ridge: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Fit the homography from coarse to fine, starting at a shift. Return it with the correlation that it gives.

        That is NaN if too little of the piece lies in the picture. A search would then only find something else.
        """
        entries = np.zeros(8)
        for level, contrast in zip(self._levels, contrasts, strict=True):
            for _ in range(_STEPS):
                places = level.homography(entries, shift) @ level.points
                places = (places[:2] / places[2] + _MARGIN).astype(np.float32)
                values = _sampled(contrast, places / level.step)
                weights = level.weights * _sampled(trust, places) + 1e-6
                target = level.values - values + level.jacobian @ entries
                refit = partial(robust_fit, level.jacobian, target, weights=weights, ridge=ridge, strict=True, rounds=1)
                last, entries = entries, refit(start=entries)
                if np.abs(entries - last).max() < 0.02 * level.step:
                    break
        in_view = np.average(weights > 1e-5, weights=level.weights + 1e-9) > _LEAST_IN_VIEW
        score = correlation(level.values * weights**0.5, values * weights**0.5)
        return level.homography(entries, shift), score if in_view else np.nan


class _Level:
    """The pixels of a piece at one scale that have the most to say about its position, and their derivatives."""

    def __init__(self, gray: np.ndarray, weights: np.ndarray, step: int) -> None:
        self.step, (width, height) = step, size_of(gray)
        contrast, weights = self.contrast(gray), weights[::step, ::step]
        self._weighted = contrast * weights
        across, down = (cv2.Sobel(contrast, -1, x, 1 - x, scale=1 / 8 / step).ravel() for x in (1, 0))
        chosen = np.argsort(np.hypot(across, down) * weights.ravel())[-_SAMPLES // step :]
        rows, columns = np.divmod(chosen, contrast.shape[1])
        self.points = np.array([columns * step, rows * step, np.ones(len(chosen))])
        self.values, self.weights = contrast.ravel()[chosen], weights.ravel()[chosen]
        # The homography's entries are counted in pixels of movement at the piece's border.
        self._radius = max(width, height) / 2
        self._centring = np.diag([1 / self._radius, 1 / self._radius, 1]) @ shifting(-width / 2, -height / 2)
        centred, across, down = self._centring @ self.points, across[chosen], down[chosen]
        outward = across * centred[0] + down * centred[1]
        self.jacobian = np.vstack([across * centred, down * centred, -outward * centred[:2]]).T

    def contrast(self, gray: np.ndarray) -> np.ndarray:
        return local_contrast((cv2.pyrDown(gray) if self.step == 2 else gray) / _FAINT)

    def homography(self, entries: np.ndarray, shift: np.ndarray) -> np.ndarray:
        change = np.eye(3) + np.append(entries, 0).reshape(3, 3) / self._radius
        return shifting(*shift) @ np.linalg.solve(self._centring, change @ self._centring)

    def search(self, contrast: np.ndarray) -> np.ndarray:
        """Try every whole shift within the margin, and return the best."""
        best = cv2.minMaxLoc(cv2.matchTemplate(contrast, self._weighted, cv2.TM_CCORR))[3]
        return np.multiply(best, self.step) - _MARGIN


def magnification(homography: np.ndarray, size: Size) -> float:
    """Return the factor by which a homography enlarges the middle of a picture of this size."""
    return float(np.sqrt(abs(np.linalg.det(_jacobian(homography, size)))))


def _jacobian(homography: np.ndarray, size: Size) -> np.ndarray:
    """Return the 2×2 linear map that a homography comes to in the middle of a picture of this size."""
    *place, scale = homography @ (size[0] / 2, size[1] / 2, 1) + 1e-12
    return (homography[:2, :2] - np.outer(place, homography[2, :2]) / scale) / scale


def smeared(image: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Blur an image with a Gaussian that has this 2×2 covariance, and so may be longer in one direction."""
    if (variance := np.trace(covariance)) < 0.1:
        return image
    reach = int(np.ceil(2.5 * np.sqrt(variance)))
    offsets = np.dstack(np.meshgrid(*[np.arange(-reach, reach + 1)] * 2))
    kernel = np.exp(-0.5 * (offsets @ np.linalg.inv(covariance + 0.1 * np.eye(2)) * offsets).sum(axis=2))
    return cv2.filter2D(image, -1, kernel / kernel.sum(), borderType=cv2.BORDER_REPLICATE)


def _rectified(picture: np.ndarray, matrix: np.ndarray, size: Size) -> np.ndarray:
    """Warp a picture to floats. Where that shrinks it, several samples are averaged, so that detail doesn't alias."""
    samples = int(np.clip(round(magnification(matrix, size)), 1, 3))
    fine = size[0] * samples, size[1] * samples
    return resize(warped(picture, matrix @ rescaling(fine, size), fine), size).astype(np.float32)


def _sampled(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(image, places[:1], places[1:], cv2.INTER_LINEAR)[0]


def _gain(source: np.ndarray, target: np.ndarray, weights: np.ndarray, gain: np.ndarray) -> tuple[np.ndarray, float]:
    """Find the ratio of brightness near `gain` that most pixels of two pictures have, and the share that has it."""
    source, target = (blur(one, 2)[::3, ::3].reshape(-1, 3) for one in (source, target))
    weights, ones, none = weights[::3, ::3].ravel(), np.ones((len(source), 1)), np.zeros((1, 3))
    for _ in range(2):  # The second round takes out what adding `_DARK` has left of the ratio.
        ratios = np.log((target + _DARK) / ((source * gain).clip(max=255) + _DARK))
        shared = robust_fit(ones, ratios, lambda _: _EXPOSURE_SPREAD, start=none, weights=weights + 1e-9, strict=True)
        gain = gain * np.exp(shared[0])
    return gain, weights[np.abs(ratios - shared).max(axis=1) < _EXPOSURE_SPREAD].sum() / (weights.sum() + 1e-6)


def _blur_between(source: np.ndarray, target: np.ndarray, weights: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """Find the covariance of the Gaussian blur that turns one gray picture into another, less an `ignored` covariance.

    A slight blur adds the picture's second derivatives, each weighted by an entry of the covariance. So a linear fit
    gives a slight blur, and a stronger one is reached by blurring and fitting again.
    """
    source, target, covariance = blur(source, 1.5), blur(target, 1.5), np.zeros((2, 2))
    # Parallax and leaves in the wind are also best fitted by a blur, but they cost the picture no sharpness.
    sharp, seen = ((cv2.Laplacian(one, -1) ** 2 * weights).sum() for one in (source, target))
    for _ in range(_STEPS if seen < _LESS_SHARP * sharp else 0):
        so_far = smeared(source, covariance)
        if (cv2.Laplacian(so_far, -1) ** 2 * weights).sum() < seen:
            break
        slopes = [cv2.Sobel(so_far, -1, x, 2 - x, scale=1 / 4 if x == 1 else 1 / 8) for x in (2, 1, 0)]
        design = np.dstack([*slopes, np.ones_like(so_far)])[::2, ::2].reshape(-1, 4)
        change, counts = (target - so_far)[::2, ::2].ravel(), weights[::2, ::2].ravel() + 1e-6
        xx, xy, yy, _ = robust_fit(design, change, start=np.zeros(4), weights=counts, ridge=0.003, rounds=2)
        covariance = _valid_covariance(covariance + [[xx, xy], [xy, yy]])
    return _valid_covariance(covariance - ignored)


def _valid_covariance(matrix: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(matrix)
    return axes * variances.clip(0, _MOST_BLUR) @ axes.T
