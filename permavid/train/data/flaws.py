"""What memory gets wrong at inference, imitated on true frames."""

import cv2
import numpy as np

from ...camera import CameraPath
from ...geometry.projection import invert, typical_inverse_depth
from ...media.filters import fill_holes

_POSE_ERROR = 0.006
"""The error that tracking leaves in a pose: radians of turn, and travel as a share of the scene's depth."""
_EXPOSURE = 0.05
"""The typical error in a generated frame's brightness, as a share."""
_TINT = 0.015
"""The typical error in each of its colour channels, beyond that."""
_MOST_BLUR = 1 / 120
"""The largest blur of a generated frame, as a share of the picture's width."""


def as_predicted(depth: np.ndarray, rng: np.random.Generator, warp: float = 0.04, flicker: float = 0.02) -> np.ndarray:
    """Spoil true depth as a depth model would: no holes, soft edges, gentle warping, and a scale that flickers."""
    inverse_depth = cv2.GaussianBlur(fill_holes(invert(depth), depth > 0), (0, 0), depth.shape[1] / 160)
    bend = cv2.resize(rng.normal(0, warp, (3, 4)).astype(np.float32), depth.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return invert(inverse_depth * np.exp(bend + rng.normal(0, flicker)))


def as_generated(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spoil a true frame as a video model would: a little softer, and at another exposure and white balance."""
    gains = np.exp(rng.normal(0, _EXPOSURE) + rng.normal(0, _TINT, 3))
    soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.1, 1) * _MOST_BLUR * image.shape[1])
    return cv2.transform(soft, np.diag(gains))


def as_tracked(path: CameraPath, depth: np.ndarray, rng: np.random.Generator) -> CameraPath:
    """Move each true pose a little, as tracking would. `depth` is of any view of the place, and tells its scale."""
    errors = np.tile(np.eye(4), (len(path), 1, 1))
    errors[:, :3, :3] = [cv2.Rodrigues(turn)[0] for turn in rng.normal(0, _POSE_ERROR, (len(path), 3))]
    errors[:, :3, 3] = rng.normal(0, _POSE_ERROR / typical_inverse_depth(invert(depth)), (len(path), 3))
    return CameraPath(path.camera_to_world @ errors, path.intrinsics)
