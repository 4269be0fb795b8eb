"""Which way is down in some footage.

People pitch a camera freely but seldom roll it, so the vertical is square to every frame's x axis. Where the camera
never turns, that leaves the pitch open. Then the surfaces decide: floors face up, and walls face sideways.
"""

import numpy as np

from ..camera import CameraPath
from ..geometry.projection import SKY_INVERSE_DEPTH, plane_normals

_PITCHES = np.radians(np.arange(-88, 60, 1.0))
"""The pitches that are tried for the middle frame. Below zero it looks down."""
_ROLL = np.radians(5)
"""How far a hand usually rolls a camera."""
_FLATNESS = np.radians(6)
"""How far a measured normal usually strays from its surface's."""
_LOOKS_UP = np.radians(20)
"""Beyond this pitch a plain surface is more likely a floor seen from above than a wall seen from below."""
_SAME_AXIS = np.cos(np.radians(8))
"""A vertical within this angle of an axis of the coordinates is taken to be that axis."""


def find_vertical(path: CameraPath, inverse_depth: np.ndarray, prefer_axes: bool = True) -> np.ndarray:
    """Find the unit vector that points down in a path's coordinates, given a small inverse depth map for each pose.

    An axis of the coordinates that is about as good is preferred, since whoever made the poses probably meant it.
    """
    rotations = path.camera_to_world[:, :3, :3]
    normals, (_, down, ahead) = _normals(path, inverse_depth), rotations[len(path) // 2].T
    candidates = np.outer(np.cos(_PITCHES), down) - np.outer(np.sin(_PITCHES), ahead)
    scores = np.array([_score(one, rotations, normals) for one in candidates])
    scores -= 0.15 * (_PITCHES > _LOOKS_UP) + 0.02 * np.abs(_PITCHES)
    best = _refined(candidates[scores.argmax()], rotations, normals)
    return best.round() if prefer_axes and np.abs(best).max() > _SAME_AXIS else best


def _score(down: np.ndarray, rotations: np.ndarray, normals: np.ndarray) -> float:
    """Score a vertical by the share of surfaces that it makes level or upright, less the roll that it implies."""
    tilt = np.abs(normals @ down).clip(max=1)
    square = np.exp(-((np.minimum(np.arccos(tilt), np.arcsin(tilt)) / _FLATNESS) ** 2))
    return float((square.mean() if len(normals) else 0) - 0.1 * np.var(rotations[:, :, 0] @ down) / _ROLL**2)


def _refined(down: np.ndarray, rotations: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Refine a vertical to lie along level surfaces' normals, and square to upright ones' and the cameras' x axes."""
    for reach in (0.3, 0.2, 0.12):
        tilt = np.abs(normals @ down)
        level, upright = normals[tilt > np.cos(reach)], normals[tilt < np.sin(reach)]
        surfaces = (len(level) * np.eye(3) - level.T @ level + upright.T @ upright) / max(len(normals), 1)
        cameras = 0.1 * rotations[:, :, 0].T @ rotations[:, :, 0] / len(rotations)
        found = np.linalg.eigh(surfaces + cameras - 1e-3 * np.outer(down, down))[1][:, 0]
        down = found * np.sign(found @ down)
    return down


def _normals(path: CameraPath, inverse_depth: np.ndarray) -> np.ndarray:
    """Find the unit normals of flat surfaces, in the path's coordinates."""
    maps = inverse_depth.astype(np.float32)
    normals = np.array([plane_normals(*one) for one in zip(maps, path.intrinsics, strict=True)])
    around = np.array([np.roll(maps, step, axis) for axis in (1, 2) for step in (1, -1)])
    bend = np.abs(around[0] + around[1] - 2 * maps) + np.abs(around[2] + around[3] - 2 * maps)
    flat = (around.min(axis=0) > SKY_INVERSE_DEPTH) & (bend < 0.02 * maps)
    return (normals @ path.camera_to_world[:, None, :3, :3].transpose(0, 1, 3, 2))[flat]
