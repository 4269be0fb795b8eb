"""Plücker rays, packed as the camera adapter expects them."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
import torch

from ..errors import InputError
from ..strides import WAN
from .path import CameraPath

RAY_CHANNELS = 6
"""A Plücker ray is six numbers: its moment and its direction."""


def plucker_rays(
    path: CameraPath,
    size: tuple[int, int],
    device: torch.device | str | None = None,
    dtype: torch.dtype = torch.float32,
    *,
    latent_frames: Sequence[int] | None = None,
) -> torch.Tensor:
    """The rays of a path of 4n+1 poses, relative to its first pose, as (1, 24, n+1, height, width).

    A ray is its moment, then its unit direction. Channel 4c+s of latent frame g holds ray channel c of pose
    max(0, 4g+s-3); the released weights depend on this layout. `latent_frames` picks some of the latent frames, so
    that a caller can work through a chunk without holding all of it. The lens is not fitted to the size.
    """
    width, height = size
    groups = _pose_groups(len(path))
    if latent_frames is not None:
        groups = groups[list(latent_frames)]
    matrices = torch.tensor(_ray_matrices(path), dtype=torch.float32, device=device)
    rays = _empty((RAY_CHANNELS, WAN.frames, len(groups), height * width), dtype, matrices.device)
    directions = lru_cache(1)(partial(_unit_directions, size=size, device=rays.device))  # Only a zoom changes them.
    for (latent, slot), pose in np.ndenumerate(groups):
        rays[:, slot, latent] = matrices[pose] @ directions(tuple(path.intrinsics[pose]))
    return rays.view(1, RAY_CHANNELS * WAN.frames, len(groups), height, width)


def with_references(path: CameraPath, references: CameraPath | None) -> tuple[CameraPath, range]:
    """Poses and `latent_frames` for `plucker_rays`: a latent frame for each reference, and then those of `path`.

    All are relative to the first pose of `path`.
    """
    frames = len(_pose_groups(len(path)))
    if not references:
        return path, range(frames)
    held = CameraPath.concatenate([references, path[0]])
    poses = CameraPath.concatenate([path[0], held[np.arange(len(held)).repeat(WAN.frames)], path[1:]])
    return poses, range(1, 1 + len(references) + frames)


def _empty(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """Allocate through NumPy, which asks for huge pages. With small ones, page faults outlast the arithmetic."""
    if device.type != "cpu":
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.from_numpy(np.empty(shape, dtype=f"i{dtype.itemsize}")).view(dtype)


def _pose_groups(poses: int) -> np.ndarray:
    """The four pose numbers of each latent frame."""
    if poses % WAN.frames != 1:
        raise InputError(f"Rays need a path of 4n+1 poses, such as 49 or 81; this one has {poses}.")
    return np.arange(1 - WAN.frames, poses).clip(min=0).reshape(-1, WAN.frames)


def _ray_matrices(path: CameraPath) -> np.ndarray:
    """N×6×3 matrices that turn a direction in each camera into its Plücker ray, which is linear in it."""
    relative = np.linalg.inv(path.camera_to_world[0]) @ path.camera_to_world
    rotations, origins = relative[:, :3, :3], relative[:, :3, 3:]
    return np.concatenate([np.cross(origins, rotations, axis=1), rotations], axis=1)


def _unit_directions(lens: tuple[float, ...], size: tuple[int, int], device: torch.device) -> torch.Tensor:
    """The 3×(H·W) unit vectors through the pixel centres, in the camera's own axes."""
    (width, height), (fx, fy, cx, cy) = size, lens
    x = torch.tensor(((np.arange(width) + 0.5) / width - cx) / fx, dtype=torch.float32, device=device)[None]
    y = torch.tensor(((np.arange(height) + 0.5) / height - cy) / fy, dtype=torch.float32, device=device)[:, None]
    z = (x * x + (y * y + 1)).rsqrt_()
    return torch.stack([x * z, y * z, z]).flatten(1)
