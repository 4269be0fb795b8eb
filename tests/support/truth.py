"""Posed footage, and plain reprojection that shares no code with the memory that it judges."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from permavid import CameraPath
from permavid.media.depth_maps import DepthMaps
from permavid.media.video import read_frames


@dataclass(frozen=True)
class Footage:
    images: np.ndarray
    depths: np.ndarray
    path: CameraPath

    @classmethod
    def recorded(cls, folder: Path) -> "Footage":
        """An RGB-D recording: `color/` or `video.mp4`, `depth/`, and `cameras.json` with whole pixel centres."""
        cameras = json.loads((folder / "cameras.json").read_text())
        lens = np.array([cameras["fx"], cameras["fy"], cameras["cx"] + 0.5, cameras["cy"] + 0.5])
        path = CameraPath(cameras["camera_to_world"], lens / np.tile([cameras["width"], cameras["height"]], 2))
        images = np.stack(list(read_frames(folder / "color" if (folder / "color").is_dir() else folder / "video.mp4")))
        return cls(images, np.stack(list(DepthMaps.open(folder / "depth"))), path)

    def __len__(self) -> int:
        return len(self.path)


def surface(depth: np.ndarray, view: CameraPath, where: np.ndarray | None = None) -> np.ndarray:
    """P×3 world points of the pixels that have depth."""
    rows, columns = np.nonzero((depth > 0) if where is None else (depth > 0) & where)
    fx, fy, cx, cy = view.intrinsics[0] * np.tile(depth.shape[::-1], 2)
    rays = np.stack([(columns + 0.5 - cx) / fx, (rows + 0.5 - cy) / fy, np.ones(len(rows))], axis=1)
    return (rays * depth[rows, columns, None]) @ view.camera_to_world[0, :3, :3].T + view.camera_to_world[0, :3, 3]


def locate(points: np.ndarray, view: CameraPath, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's column, row and depth in a view."""
    x, y, z = ((points - view.camera_to_world[0, :3, 3]) @ view.camera_to_world[0, :3, :3]).T
    fx, fy, cx, cy = view.intrinsics[0] * np.tile(shape[1::-1], 2)
    ahead = np.maximum(z, 1e-6)
    return fx * x / ahead + cx, fy * y / ahead + cy, z


def shows(points: np.ndarray, depth: np.ndarray, view: CameraPath, tolerance: float = 0.05) -> np.ndarray:
    """Whether each point lies in the view, at the depth that the view has there."""
    column, row, z = locate(points, view, depth.shape)
    inside = (z > 0) & (column >= 0) & (column < depth.shape[1]) & (row >= 0) & (row < depth.shape[0])
    stored = depth[np.where(inside, row, 0).astype(int), np.where(inside, column, 0).astype(int)]
    return inside & (np.abs(stored - z) < tolerance * z)


def pose_errors(found: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Degrees and metres between camera-to-world matrices."""
    off = np.linalg.inv(true) @ found
    return np.degrees(Rotation.from_matrix(off[..., :3, :3]).magnitude()), np.linalg.norm(off[..., :3, 3], axis=-1)


def path_error(found: np.ndarray, true: np.ndarray, scaled: bool = False) -> float:
    """The root mean square distance between N×3 positions, after the best rigid fit, or the best with a scale too."""
    found, true = found - found.mean(axis=0), true - true.mean(axis=0)
    found = Rotation.align_vectors(true, found)[0].apply(found)
    found *= (found * true).sum() / (found**2).sum() if scaled else 1
    return float(np.sqrt(((found - true) ** 2).sum(axis=1).mean()))
