"""One scale for depth maps that were predicted a frame at a time."""

import cv2
import numpy as np

from ..camera import CameraPath
from ..media.images import SKY, size_of

_CORNERS = 300
"""This many corners are followed from each frame to the next."""
_LEAST_CORNERS = 12
"""With fewer than this found again, the scale is taken to be unchanged."""


def on_one_scale(frames: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Rescale each map so that tracked points stay equally far apart, which holds however the camera moves.

    The median scale is kept, so metres stay metres.
    """
    grays = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    growth = [_growth(grays[at : at + 2], depths[at : at + 2]) for at in range(len(frames) - 1)]
    scales = np.cumprod([1.0, *growth])
    return np.where(depths >= SKY, SKY, depths * (np.median(scales) / scales).astype(np.float32)[:, None, None])


def _growth(grays: list[np.ndarray], depths: np.ndarray) -> float:
    """Measure how much larger the second of two depth maps draws the scene than the first."""
    corners = cv2.goodFeaturesToTrack(grays[0], _CORNERS, 0.01, max(grays[0].shape) / 60)
    if corners is None:
        return 1.0
    moved, found, _ = cv2.calcOpticalFlowPyrLK(grays[0], grays[1], corners, corners.copy())
    points = np.stack([_lifted(corners[:, 0], depths[0]), _lifted(moved[:, 0], depths[1])])
    points = points[:, found[:, 0].astype(bool) & np.isfinite(points).all(axis=(0, 2))]
    if points.shape[1] < _LEAST_CORNERS:
        return 1.0
    one, other = np.triu_indices(points.shape[1], 1)
    before, after = np.linalg.norm(points[:, one] - points[:, other], axis=2)
    return float(np.median(after / before))


def _lifted(pixels: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Turn pixels into 3D points through the default lens, with NaN outside the picture and where depth is unknown."""
    width, height = size_of(depth)
    lens = CameraPath.origin().fitted(width / height).intrinsics[0]
    metres = cv2.remap(depth, pixels[None].round(), None, cv2.INTER_NEAREST)[0]  # type: ignore[call-overload]
    rays = np.column_stack([((pixels + 0.5) / (width, height) - lens[2:]) / lens[:2], np.ones(len(pixels))])
    return rays * np.where((metres > 0) & (metres < SKY), metres, np.nan)[:, None]
