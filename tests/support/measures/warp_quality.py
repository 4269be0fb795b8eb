"""What the model is told to keep, on real footage: python -m benchmarks.warp_quality RECORDING"""

import numpy as np

from permavid import CameraPath, World
from permavid.generation.control import control_video
from permavid.strides import Strides

from ..truth import Footage

_FAR_OFF = 40


def held_out(footage: Footage, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The control video's frames, where they are kept, and the true frames."""
    stored = np.arange(len(footage)) % 6 < 3
    world = World.from_footage(footage.images[stored], depths[stored], footage.path[np.flatnonzero(stored)])
    rest = np.flatnonzero(~stored)
    # The path comes from the current view, which is soon left behind.
    lead = footage.path[[int(rest[0])] * 16]
    warped = world.render(CameraPath.concatenate([world.path[-1], lead, footage.path[rest]]))
    control = control_video(world.view, warped, strides=Strides.of("n"))
    return control.video[-len(rest) :], ~control.mask[-len(rest) :], footage.images[rest]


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
