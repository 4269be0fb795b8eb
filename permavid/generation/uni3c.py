"""The inputs that the Uni3C ControlNet takes beside its point cloud render."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..camera import CameraPath

_FIRST_DISTANCE = 2.0
"""Uni3C's poses are scaled so that the first camera lies this far from the mean position of them all."""
_STANDING = 1e-5
"""A first camera within this many metres of that mean has not travelled, and gives no scale."""


def mask_and_rays(holes: np.ndarray, path: CameraPath) -> Tensor:
    """Lay out float16 1×7×T×H×W channels: the mask of T×H×W holes, then each pixel's ray as direction and moment.

    Poses are in the axes of the first camera. The first frame is the real picture, and so has no holes.
    """
    frames, height, width = holes.shape
    poses = torch.tensor(np.linalg.inv(path.camera_to_world[0]) @ path.camera_to_world, dtype=torch.float32)
    origins = poses[:, :3, 3] - poses[:, :3, 3].mean(dim=0)
    origins *= _FIRST_DISTANCE / (distance if (distance := float(origins[0].norm())) > _STANDING else 1)
    u, v = torch.meshgrid((torch.arange(width) + 0.5) / width, (torch.arange(height) + 0.5) / height, indexing="xy")
    channels = torch.zeros(7, frames, height, width, dtype=torch.float16)
    channels[0, 1:] = torch.tensor(holes[1:])
    for frame, (fx, fy, cx, cy) in enumerate(path.intrinsics.tolist()):
        in_camera = functional.normalize(torch.stack([(u - cx) / fx, (v - cy) / fy, torch.ones_like(u)]), dim=0)
        directions = torch.tensordot(poses[frame, :3, :3], in_camera, dims=1)
        channels[1:4, frame] = directions
        channels[4:, frame] = torch.linalg.cross(origins[frame, :, None, None], directions, dim=0)
    return channels[None]
