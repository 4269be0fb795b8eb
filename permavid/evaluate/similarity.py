"""PSNR, SSIM and LPIPS between two pictures."""

import logging
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import cv2
import numpy as np

from .score import Unavailable, needing

logger = logging.getLogger(__name__)

Measure = Callable[[np.ndarray, np.ndarray], float]

SIMILARITIES = ("psnr", "ssim", "lpips")
IDENTICAL_PSNR = 100.0
"""The decibels that are given to equal pictures, whose PSNR is infinite."""
_LEAST_SIDES = {"psnr": 1, "ssim": 11, "lpips": 32}
_RIM = 5
"""The radius of SSIM's window."""
_STRIP_PIXELS = 60_000
"""The pixels in a strip that still fits in the processor's cache."""
_WINDOW = cv2.getGaussianKernel(2 * _RIM + 1, 1.5, cv2.CV_32F)
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_ALEXNET = "checkpoints/alexnet-owt-7be5be79.pth"


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    return min(cv2.PSNR(a, b), IDENTICAL_PSNR)


def load_measure(name: str, size: tuple[int, int], device: str) -> Measure:
    if min(size) < _LEAST_SIDES[name]:
        raise Unavailable(f"It needs frames of at least {_LEAST_SIDES[name]} pixels a side.")
    return _lpips(device) if name == "lpips" else {"psnr": psnr, "ssim": ssim}[name]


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


def _lpips(device: str) -> Measure:
    with needing("the package torchmetrics"):
        import torch
        from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity

    from ..generation.placement import pick_device

    where = pick_device(device)
    if not Path(torch.hub.get_dir(), _ALEXNET).is_file():
        logger.warning("Downloading AlexNet for LPIPS: 0.24 GB.")
    with needing("AlexNet's weights"), redirect_stdout(StringIO()):  # torch announces downloads amid our JSON.
        network = LearnedPerceptualImagePatchSimilarity("alex").net.to(where)

    @torch.inference_mode()
    def measure(a: np.ndarray, b: np.ndarray) -> float:
        pictures = torch.from_numpy(np.stack([a, b])).to(where).permute(0, 3, 1, 2) / 127.5 - 1
        return float(network(pictures[:1], pictures[1:]))

    return measure
