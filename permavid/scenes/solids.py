"""A scene's parts as arrays of planes, ready to be traced."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from .objects import SceneObject

CUBE = np.array([(*corner, 1) for corner in product((-1, 1), repeat=3)], dtype=np.float64)
CUBE_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])


def _sides(count: int, taper: bool = False) -> list[tuple[float, ...]]:
    """List the planes of the walls of a regular prism, or of a pyramid, that fits the unit cube."""
    reach = 1.0 if count == 4 else np.cos(np.pi / count)
    slope, offset = (-reach / 2, -reach / 2) if taper else (0.0, -reach)
    return [(np.sin(angle), slope, np.cos(angle), offset) for angle in np.arange(count) * 2 * np.pi / count]


_TOP, _BASE = (0, -1, 0, -1), (0, 1, 0, -1)
_UNIT_PLANES = {
    "box": np.array([*_sides(4), _TOP, _BASE]),
    "cylinder": np.array([*_sides(12), _TOP, _BASE]),
    "cone": np.array([*_sides(9, taper=True), _BASE]),
    "pyramid": np.array([*_sides(4, taper=True), _BASE]),
    "gable": np.array([*_sides(4, taper=True)[::2], *_sides(4)[1::2], _BASE]),
    "ball": np.array([_TOP]),  # A ball has one face, and its plane is never used.
}


class Solids:
    """Parts and their faces. Face 0 is the sky; a point p is inside a face's plane where `plane · (p, 1) < 0`."""

    def __init__(self, objects: Sequence[SceneObject]) -> None:
        self.parts = [part for item in objects for part in item.parts]
        self.unit_to_world = np.concatenate([np.empty((0, 4, 4)), *(item.unit_to_world for item in objects)])
        self.world_to_unit = np.linalg.inv(self.unit_to_world)
        self.corners = CUBE @ self.unit_to_world.transpose(0, 2, 1)
        self.owner = np.repeat(np.arange(len(objects)), [len(item.parts) for item in objects])
        self.is_ball = np.array([part.shape == "ball" for part in self.parts], dtype=bool)

        planes = [_UNIT_PLANES[p.shape] @ to_unit for p, to_unit in zip(self.parts, self.world_to_unit, strict=True)]
        counts = [len(faces) for faces in planes]
        self.first_face = np.cumsum([1, *counts])
        self.face_part = np.append(0, np.repeat(np.arange(len(counts)), counts))
        self.face_owner = np.append(-1, np.repeat(self.owner, counts)).astype(np.int16)
        self.planes = np.concatenate([[_TOP], *planes], dtype=np.float64)
        self.planes /= np.linalg.norm(self.planes[:, :3], axis=1, keepdims=True)

    def outlines(self, low: float, high: float) -> list[np.ndarray]:
        """List the convex outlines on the ground of the parts that reach between two heights."""
        heights = -self.corners[:, :, 1]
        between = (heights.max(axis=1) > low) & (heights.min(axis=1) < high)
        return [cv2.convexHull(corners[:, ::2].astype(np.float32))[:, 0] for corners in self.corners[between]]
