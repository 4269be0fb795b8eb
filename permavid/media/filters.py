"""Small image operations that the geometry, edit analysis and tracking share."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

Size = tuple[int, int]
"""A picture's width and height, in that order."""

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
"""The weights of red, green and blue in brightness."""
LUMA_CHROMA = np.array([LUMA, [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
"""The matrix from RGB to brightness and two axes of hue (YCbCr)."""


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32, copy=False), (0, 0), sigma)


def magnitude(image: np.ndarray) -> np.ndarray:
    """The size of each pixel's colour, as the root mean square of its three channels."""
    return np.sqrt(np.einsum("...c,...c->...", image, image) / 3)


def local_contrast(gray: np.ndarray) -> np.ndarray:
    """Divide a picture's fine detail by its local strength, so that a night picture looks like the day's."""
    detail = blur(gray, 1) - blur(gray, 3)
    energy = blur(detail**2, 4)
    return detail / np.sqrt(energy + 0.1 * energy.mean() + 0.01)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """The cosine between two vectors, which is their correlation if each has a mean of 0."""
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))


def distance_to(mask: np.ndarray) -> np.ndarray:
    """The distance in pixels from each pixel to the nearest true one."""
    return cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5)


def grow(mask: np.ndarray, radius: float) -> np.ndarray:
    return distance_to(mask) <= radius


def shrink(mask: np.ndarray, radius: float) -> np.ndarray:
    return ~grow(~mask, radius)


def feathered(mask: np.ndarray, width: float) -> np.ndarray:
    """An opacity that is 1 on a mask, and falls to 0 at `width` pixels from it."""
    return (1 - distance_to(mask) / width).clip(min=0)


def touching(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected parts of a mask that hold a seed."""
    count, labels = cv2.connectedComponents(mask.astype(np.uint8))
    return (np.bincount(labels[seeds & mask], minlength=count) > 0).take(labels.astype(np.intp))


def parts(mask: np.ndarray) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """List a mask's connected parts, each as a window round it with a few pixels to spare, and its mask there."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    for label, (x, y, width, height, _) in enumerate(boxes[1:], start=1):
        window = slice(max(y - 6, 0), y + height + 6), slice(max(x - 6, 0), x + width + 6)
        yield window, labels[window] == label


def sample(mask: np.ndarray, count: int) -> np.ndarray:
    """Draw the flat indices of at most `count` true pixels at random, the same ones on every call."""
    indices = np.flatnonzero(mask)
    return indices if len(indices) <= count else np.sort(np.random.default_rng(0).choice(indices, count, replace=False))


def pixels(image: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """The N×C values of an image's pixels at some flat indices."""
    return image.reshape(image.shape[0] * image.shape[1], -1)[indices]


def grid(cells: int, size: Size) -> Size:
    """Shrink a size to about so many pixels, keeping its shape. A smaller size stays as it is."""
    width, height = size
    scale = min(1.0, (cells / (width * height)) ** 0.5)
    return max(2, round(width * scale)), max(2, round(height * scale))


def optical_flow(first: np.ndarray, second: np.ndarray, refinements: int | None = None) -> np.ndarray:
    """How far each pixel of one gray picture has moved in another, as H×W×2 pixels across and down.

    With a number of `refinements`, a quicker search is made, and is smoothed by so many variational steps.
    """
    preset = cv2.DISOPTICAL_FLOW_PRESET_MEDIUM if refinements is None else cv2.DISOPTICAL_FLOW_PRESET_FAST
    estimator: Any = cv2.DISOpticalFlow.create(preset)
    if refinements is not None:
        estimator.setFinestScale(1)
        estimator.setVariationalRefinementIterations(refinements)
    return estimator.calc(first, second, None)


def displaced(values: np.ndarray, flow: np.ndarray, how: int = cv2.INTER_LINEAR) -> np.ndarray:
    """A map whose every pixel is taken from where the H×W×2 flow points."""
    rows, columns = np.arange(len(flow), dtype=np.float32)[:, None], np.arange(flow.shape[1], dtype=np.float32)
    return cv2.remap(values, columns + flow[..., 0], rows + flow[..., 1], how, borderMode=cv2.BORDER_REPLICATE)


def unpacked_mask(bits: np.ndarray, size: Size) -> np.ndarray:
    """The H×W booleans that `numpy.packbits` packed."""
    return np.unpackbits(bits, count=size[0] * size[1]).reshape(size[::-1]).view(bool)


def resized_mask(mask: np.ndarray, size: Size) -> np.ndarray:
    """A mask at another size, true wherever a pixel has any part of it."""
    return cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0


def square(radius: int) -> np.ndarray:
    """A square kernel for OpenCV's dilation and erosion, which reaches so many pixels each way."""
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)


def beyond_nearby_colours(picture: np.ndarray, other: np.ndarray, radius: int) -> np.ndarray:
    """The H×W levels by which a uint8 picture's colour lies outside the range that another has within a radius.

    It is the difference between the two that no misalignment of so many pixels would explain.
    """
    above = cv2.subtract(picture, cv2.dilate(other, square(radius)))
    below = cv2.subtract(cv2.erode(other, square(radius)), picture)
    red, green, blue = cv2.split(cv2.max(above, below))
    return cv2.max(cv2.max(red, green), blue)


def nearest(values: np.ndarray, size: Size) -> np.ndarray:
    """Resize without mixing values across edges."""
    return cv2.resize(values, size, interpolation=cv2.INTER_NEAREST_EXACT)


def fill_holes(values: np.ndarray, known: np.ndarray, default: float = 0) -> np.ndarray:
    """Continue the known values of an H×W or H×W×C picture smoothly into the rest, from ever smaller copies of it."""
    filled = values.astype(np.float32)
    if known.all():
        return filled
    if not known.any():
        return np.full_like(filled, default)
    weight = known.astype(np.float32)
    shape = (*known.shape, *[1] * (values.ndim - 2))
    coarse_weight = cv2.pyrDown(weight)
    total = np.maximum(coarse_weight, 1e-6).reshape(*coarse_weight.shape, *shape[2:])
    coarse = cv2.pyrDown(filled * weight.reshape(shape)) / total
    around = cv2.resize(fill_holes(coarse, coarse_weight > 0, default), known.shape[::-1])
    cv2.copyTo(filled, known.view(np.uint8), around)
    return around
