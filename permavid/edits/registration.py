"""Putting an editor's picture back on the pixels of the original.

Editors shift and zoom the whole picture a little, and return other sizes. The fit compares local contrast, which a
change of light leaves alone, and looks only near the places where the picture can plausibly lie. A transform here is
a 3×3 matrix from pixels of the original to pixels of the edited picture.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.fitting import robust_fit, robust_weights
from ..media.filters import LUMA, Size, correlation, local_contrast, pixels, sample
from ..media.images import resize, size_of
from .likeness import likeness
from .windows import rescaling

SEARCH_SIDE = 208
"""The longer side of the thumbnails on which every shift and zoom is tried."""
_REFRAMING = 0.125
"""The share of the picture, at each side, by which an editor may have reframed it."""
_CLEARLY_BETTER = 0.06
"""The correlation by which such a reframing must beat a slight shift."""
MIN_AGREEMENT = 0.3
"""The correlation below which a slight shift is as likely to be chance."""
_REFRAMED_AGREEMENT = 0.6
"""The same for a reframing, which has many more ways to fit by chance."""


@dataclass(frozen=True)
class Registered:
    """An edited picture, moved back onto the pixels of the original."""

    image: np.ndarray
    """The edited picture at the original's size, mirrored into any border that it doesn't reach."""
    valid: np.ndarray
    """The mask of the pixels that the edited picture reaches."""
    transform: np.ndarray | None = None
    """The 3×3 matrix from the original's pixels to the edited picture's at the same size. None if they line up."""

    @property
    def moved(self) -> bool:
        return self.transform is not None

    def at_size(self, edited: np.ndarray, size: Size) -> np.ndarray:
        """Put the edited picture on the pixels of the original, if that had another size."""
        if self.transform is None:
            return resize(edited, size)
        enlarge = rescaling(size_of(self.image), size)
        return _warp(resize(edited, size), enlarge @ self.transform @ np.linalg.inv(enlarge), cv2.INTER_CUBIC)


def register(before: np.ndarray, edited: np.ndarray) -> Registered:
    """Undo the shift, zoom and change of size that an editor gave to a picture."""
    size = size_of(before)
    stretched = resize(edited, size)
    transform = _fit(before, stretched, _framings(size, size_of(edited))) if min(size) >= 24 else None
    unmoved = Registered(stretched, np.ones(before.shape[:2], bool))
    if transform is None:
        return unmoved
    moved = Registered(_warp(stretched, transform, cv2.INTER_CUBIC), _reach(transform, size), transform)
    kept, restored = (_identical(before, one.image, moved.valid) for one in (unmoved, moved))
    # New hues can turn contrast round, and a shift then seems to fit. The directions of edges stay as they were.
    still, shifted = (likeness(before, one.image, reach=0) or 0 for one in (unmoved, moved))
    return unmoved if kept >= max(restored, 0.3) or still > shifted + 0.02 else moved


def _identical(first: np.ndarray, second: np.ndarray, where: np.ndarray) -> float:
    """Return the share of pixels with the very same colour. A painting program leaves most of them so."""
    return float((first == second).all(axis=2)[where].mean())


def _framings(size: tuple[int, int], edited_size: tuple[int, int]) -> list[np.ndarray]:
    """List the transforms by which an editor may reach another aspect ratio: stretching, cropping and padding."""
    ratio = (size[0] / size[1]) / (edited_size[0] / edited_size[1])
    zooms = [(1.0, 1.0)] if abs(ratio - 1) < 0.005 else [(1.0, 1.0), (ratio, 1.0), (1.0, 1 / ratio)]
    return [_zoom(size, *zoom) for zoom in zooms]


def _fit(before: np.ndarray, edited: np.ndarray, framings: list[np.ndarray]) -> np.ndarray | None:
    """Find the transform. It is None if the pictures already line up or no fit deserves trust."""
    size = size_of(before)
    slack = max(10.0, 0.025 * max(size))
    levels = _pyramid(before, edited)
    near, far = (
        max((_search(levels[0], framing, reach) for framing in framings), key=lambda fit: fit[0])
        for reach in (slack, max(slack, _REFRAMING * max(size)))
    )
    close, reframed = (_agreement(levels[0], _refine(levels[0], fit[2])) for fit in (near, far))
    _, framing, transform = far if reframed > close + _CLEARLY_BETTER else near
    for level in levels:
        transform = _refine(level, transform)
    finest = levels[-1]
    agreement, unmoved = _agreement(finest, transform), _agreement(finest, np.eye(3))
    wild = agreement < (_REFRAMED_AGREEMENT if _travel(transform, framing, size) > 2 * slack else MIN_AGREEMENT)
    needless = agreement - unmoved <= 1e-3 + 0.1 * (1 - unmoved) or _travel(transform, np.eye(3), size) < 0.1
    return None if wild or needless else transform


@dataclass(frozen=True)
class _Level:
    """The local contrast of both pictures at one size."""

    before: np.ndarray
    edited: np.ndarray
    from_full: np.ndarray
    """The matrix from full-size pixels to this level's."""

    def inward(self, transform: np.ndarray) -> np.ndarray:
        return self.from_full @ transform @ np.linalg.inv(self.from_full)

    def outward(self, transform: np.ndarray) -> np.ndarray:
        return np.linalg.inv(self.from_full) @ transform @ self.from_full


def _pyramid(before: np.ndarray, edited: np.ndarray) -> list[_Level]:
    width, height = size_of(before)
    grays = [cv2.transform(image.astype(np.float32), LUMA[None]) for image in (before, edited)]
    levels = []
    least = 24 / min(width, height)
    for scale in sorted({min(1, max(SEARCH_SIDE * step / max(width, height), least)) for step in (1, 2, 4)}):
        size = round(width * scale), round(height * scale)
        from_full = rescaling((width, height), size)
        levels.append(_Level(local_contrast(resize(grays[0], size)), local_contrast(resize(grays[1], size)), from_full))
    return levels


def _search(level: _Level, framing: np.ndarray, slack: float) -> tuple[float, np.ndarray, np.ndarray]:
    """Try all whole shifts at several zooms, and return the best score, the framing and the best transform."""
    size = size_of(level.before)
    reach = int(np.ceil(slack * level.from_full[0, 0]))
    steps = np.arange(-reach, reach + 1)
    fits = []
    for growth in np.linspace(-reach, reach, 2 * (reach // 2) + 1):
        zoom = 1 + 2 * growth / max(size)
        start = level.inward(framing) @ _zoom(size, zoom, zoom)
        padded = np.pad(_warp(level.edited, start), reach)
        scores = cv2.matchTemplate(padded, level.before, cv2.TM_CCORR_NORMED)
        distance = np.hypot(steps, steps[:, None]) + abs(growth)
        scores -= 0.03 * distance / reach  # In a pattern, the nearest match wins.
        _, score, _, (x, y) = cv2.minMaxLoc(scores)
        fits.append((score, framing, level.outward(start @ [[1, 0, x - reach], [0, 1, y - reach], [0, 0, 1]])))
    return max(fits, key=lambda fit: fit[0])


def _refine(level: _Level, transform: np.ndarray) -> np.ndarray:
    """Improve an affine transform by Gauss-Newton steps, in which pixels that disagree lose their weight."""
    size, current = size_of(level.before), level.inward(transform)
    chosen = sample(_reach(current, size, margin=3), 30_000)
    if not len(chosen):
        return transform
    rows, columns = np.divmod(chosen, size[0])
    centred = np.array([[2 / size[0], 0, -1], [0, 2 / size[1], -1], [0, 0, 1]])
    places = np.stack([columns, rows, np.ones_like(rows)], axis=1) @ centred.T
    down, across = (pixels(slope, chosen) for slope in np.gradient(level.before))
    jacobian, target = np.hstack([across * places, down * places]), pixels(level.before, chosen)[:, 0]
    for _ in range(12):
        error = target - pixels(_warp(level.edited, current), chosen)[:, 0]
        spread = 2 * np.average(np.abs(error), weights=target**2 + 1e-6) + 0.01
        weights = robust_weights(error, spread) ** 2
        step = robust_fit(jacobian, error, weights=weights, ridge=0.1 / weights.sum(), rounds=0)
        current = current @ (np.eye(3) + np.vstack([step.reshape(2, 3) @ centred, np.zeros(3)]))
        if np.abs(step).max() < 0.01:
            break
    return level.outward(current)


def _agreement(level: _Level, transform: np.ndarray) -> float:
    transform = level.inward(transform)
    inside = _reach(transform, size_of(level.before))
    return correlation(level.before[inside], _warp(level.edited, transform)[inside])


def _zoom(size: tuple[int, int], x: float, y: float) -> np.ndarray:
    return np.array([[x, 0, (1 - x) * (size[0] - 1) / 2], [0, y, (1 - y) * (size[1] - 1) / 2], [0, 0, 1]])


def _travel(first: np.ndarray, second: np.ndarray, size: tuple[int, int]) -> float:
    """Return the most that two transforms differ at a corner, in pixels."""
    corners = np.array([[0, size[0], 0, size[0]], [0, 0, size[1], size[1]], [1, 1, 1, 1]])
    return float(np.abs((first - second) @ corners).max())


def _warp(image: np.ndarray, transform: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, transform[:2], size_of(image), flags=flags, borderMode=cv2.BORDER_REFLECT)


def _reach(transform: np.ndarray, size: tuple[int, int], margin: int = 1) -> np.ndarray:
    """Find the pixels that land at least `margin` inside the edited picture."""
    inner = np.pad(np.ones((size[1] - 2 * margin, size[0] - 2 * margin), np.uint8), margin)
    return cv2.warpAffine(inner, transform[:2], size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP) > 0
