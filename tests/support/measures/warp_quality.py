"""Comparing warped memory with frames that it was not given."""

import numpy as np

from permavid import World
from permavid.memory import Rendering

from ..truth import Footage

_FAR_OFF = 40


def held_out(footage: Footage, every: int = 1) -> tuple[Rendering, np.ndarray]:
    """Store three frames in six, and warp them into the others. Returns those views and their frames' numbers."""
    stored = np.arange(len(footage)) % 6 < 3
    world = World.from_footage(footage.images[stored], footage.depths[stored], footage.path[np.flatnonzero(stored)])
    rest = np.flatnonzero(~stored)[::every]
    return world.memory.render(footage.path[rest]), rest


def scores(video: np.ndarray, kept: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each frame: the PSNR of its kept pixels, their share, and the share of them that is far off."""
    rows = []
    for ours, where, true in zip(video, kept, truth, strict=True):
        found, wanted = ours[where].astype(float), true[where].astype(float)
        error = (found * (found * wanted).sum(axis=0) / (found**2).sum(axis=0)).clip(0, 255) - wanted
        rows.append(
            (10 * np.log10(255**2 / (error**2).mean()), where.mean(), (np.abs(error).max(axis=1) > _FAR_OFF).mean())
        )
    return np.array(rows)
