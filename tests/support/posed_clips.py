"""Clips of a procedural room whose scores are known by construction."""

from functools import partial

import numpy as np

from permavid import CameraPath
from permavid.evaluate import Footage
from permavid.scenes import make_scene

SIZE = (96, 64)
ROOM = make_scene(2, "room", "simple")
OUT = np.arange(21) * 6
THERE_AND_BACK = np.concatenate([OUT, OUT[-2::-1]])
"""Frame 20 + n has the pose of frame 20 - n."""
WEIGHTLESS = ("psnr", "ssim", "reversion", "drift", "joins")


def turning(yaws):
    return CameraPath.concatenate([ROOM.view(0, 0, yaw) for yaw in yaws]).fitted(SIZE[0] / SIZE[1])


def filmed(yaws=THERE_AND_BACK, scene=ROOM):
    """The path, its images and its depth. Levels stay within 20 to 220, so that a shift doesn't clip."""
    path = turning(yaws)
    images, depths = scene.render(path, SIZE)
    return path, images.clip(20, 220), depths


def footage(path, images, **fields):
    return Footage(path, SIZE, partial(map, images.__getitem__), **fields)
