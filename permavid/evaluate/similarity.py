"""PSNR and SSIM between two pictures."""

from collections.abc import Callable

import cv2
import numpy as np

Measure = Callable[[np.ndarray, np.ndarray], float]

IDENTICAL_PSNR = 100.0
"""The decibels that are given to equal pictures, whose PSNR is infinite."""
_RIM = 5
"""The radius of SSIM's window."""
_STRIP_PIXELS = 60_000
"""The pixels in a strip that still fits in the processor's cache."""
_WINDOW = cv2.getGaussianKernel(2 * _RIM + 1, 1.5, cv2.CV_32F)
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    return min(cv2.PSNR(a, b), IDENTICAL_PSNR)


def ssim(a: np.ndarray, b: np.ndarray) -> float:
    """Compute SSIM with the Gaussian window of Wang et al., over every channel and every place where it fits.

    It gives scikit-image's figure several times as fast, by working in strips that stay in the processor's cache.
    """
    height, width = a.shape[0] - 2 * _RIM, a.shape[1] - 2 * _RIM
    rows = max(_STRIP_PIXELS // width, 4 * _RIM)
    strips = [slice(top, top + rows + 2 * _RIM) for top in range(0, height, rows)]
    channels = list(zip(cv2.split(a), cv2.split(b), strict=True))
    total = sum(_ssim_sum(one[strip], other[strip]) for one, other in channels for strip in strips)
    return total / (height * width * len(channels))


def _ssim_sum(a: np.ndarray, b: np.ndarray) -> float:
    """Sum SSIM over a strip of one channel.

    With s = a + b and d = a - b, each of SSIM's two factors is (S - D + 2C) / (S + D + 2C). For luminance, S and D are
    the squared means of s and d; for contrast and structure, their variances.
    """

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.sepFilter2D(values, -1, _WINDOW, _WINDOW)[_RIM:-_RIM]

    s, d = cv2.add(a, b, dtype=cv2.CV_32F), cv2.subtract(a, b, dtype=cv2.CV_32F)
    light_s, light_d = (np.square(one, out=one) for one in (mean(s), mean(d)))
    spread_s, spread_d = (mean(np.square(one, out=one)) for one in (s, d))
    spread_s -= light_s - 2 * _C2
    spread_d -= light_d
    light_s += 2 * _C1
    ratio = (light_s - light_d) / (light_s + light_d)
    ratio *= spread_s - spread_d
    ratio /= spread_s + spread_d
    return cv2.sumElems(ratio[:, _RIM:-_RIM])[0]
