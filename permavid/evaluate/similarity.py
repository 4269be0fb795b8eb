"""PSNR, SSIM and LPIPS between two pictures, each from its usual library."""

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
"""Decibels given to equal pictures, whose PSNR is infinite."""
_LEAST_SIDES = {"psnr": 1, "ssim": 11, "lpips": 32}
_ALEXNET = "checkpoints/alexnet-owt-7be5be79.pth"


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    return min(cv2.PSNR(a, b), IDENTICAL_PSNR)


def load_measure(name: str, size: tuple[int, int], device: str) -> Measure:
    if min(size) < _LEAST_SIDES[name]:
        raise Unavailable(f"It needs frames of at least {_LEAST_SIDES[name]} pixels a side.")
    return {"psnr": lambda: psnr, "ssim": _ssim, "lpips": lambda: _lpips(device)}[name]()


def _ssim() -> Measure:
    """With the Gaussian window of Wang et al."""
    with needing("the package scikit-image"):
        from skimage.metrics import structural_similarity

    def measure(a: np.ndarray, b: np.ndarray) -> float:
        planes = (np.ascontiguousarray(image.transpose(2, 0, 1), np.float32) for image in (a, b))
        options = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
        return float(structural_similarity(*planes, data_range=255, channel_axis=0, **options))

    return measure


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
