"""What an operator adds to a move: joins without a jerk, and the shake of a camera that is held by hand.

Both are offsets from the move's own poses that are zero at its ends. So a move ends where it would without them, and
depends only on the frames before it: a step that is added to a script changes nothing that is already filmed.

An offset or a velocity is a row of seven numbers: metres along the world's axes, radians about the camera's own axes,
and the log of the zoom.
"""

from dataclasses import dataclass

import numpy as np

from ...strides import WAN_FPS
from ..trajectory import Trajectory

_TRAVEL, _TURN, _ZOOM = slice(0, 3), slice(3, 6), slice(6, 7)
_BLEND_FRAMES = 10
"""The frames over which one move's velocity gives way to the next's. Fewer would jerk, and more overshoot."""
_MOST_RUN_ON = np.radians(20)
"""The angle by which a pan may swing past its end. A faster pan is braked harder to stay within it."""
_FASTEST_PAN = np.radians(15)
"""The largest turn per frame that is one motion. Views farther apart are separate pictures."""
_SUDDEN = 3
"""A step that is this many times as large as the one before may be a cut in the footage."""
_SLIGHT = (0.02, np.radians(1), 0.02)
"""The travel, turn and zoom per frame below which a sudden step is only a change of pace, and no cut."""
_SHAKE_DEGREES = (0.3, 0.3, 0.15)
"""The root mean square tilt, pan and roll of a steady hand, which is the shake at strength 1."""
_SHAKE_HERTZ = np.geomspace(0.2, 2.5, 8)
"""The frequencies of the shake, from a body's sway to a hand's tremor. The faster ones are weaker."""


@dataclass(frozen=True)
class Shake:
    """A hand's wobble: a few slow waves about each axis, whose phases the seed picks."""

    strength: float = 1.0
    seed: int = 0

    def added(self, path: Trajectory, first_frame: int, down: np.ndarray) -> Trajectory:
        """The path with this shake added. The waves follow the frame number, so that no two moves wobble alike."""
        random = np.random.default_rng(self.seed)
        hertz = _SHAKE_HERTZ * random.uniform(0.85, 1.15, (3, len(_SHAKE_HERTZ)))
        seconds = (first_frame + np.arange(len(path)))[:, None, None] / WAN_FPS
        weights = _SHAKE_HERTZ**-0.8
        waves = np.sin(2 * np.pi * (hertz * seconds + random.random(hertz.shape))) @ weights
        waves *= np.radians(_SHAKE_DEGREES) * self.strength * np.sqrt(2) / np.linalg.norm(weights)
        offsets = np.zeros((len(path), 7))
        offsets[:, _TURN] = waves - np.linspace(waves[0], waves[-1], len(path))
        return _displaced(path, offsets, down)


def blended(path: Trajectory, history: Trajectory, down: np.ndarray) -> Trajectory:
    """The path, starting at the velocity that the history ends with.

    The difference between that and its own velocity is braked away evenly. What the camera has run on by then is made
    up along a smoothstep over the whole move, which leaves the velocity at both ends alone.
    """
    if (before := _last_velocity(history)) is None:
        return path
    frames = np.arange(len(path))
    braking = min(_BLEND_FRAMES, frames[-1], 2 * _MOST_RUN_ON / (float(np.linalg.norm(before[_TURN])) + 1e-12))
    braked, done = (frames / braking).clip(max=1), frames / frames[-1]
    run_on = braking / 2 * (braked * (2 - braked) - done * done * (3 - 2 * done))
    return _displaced(path, np.outer(run_on, before - _velocities(path[:2])[0]), down)


def _last_velocity(history: Trajectory) -> np.ndarray | None:
    """The camera's velocity at the end of a history, or None if its last frame is the first of a shot."""
    if len(history) < 2:
        return None
    steps = _velocities(history[-3:])
    sizes = np.stack([np.linalg.norm(steps[:, part], axis=1) for part in (_TRAVEL, _TURN, _ZOOM)], axis=1)
    cut = sizes[-1, 1] > _FASTEST_PAN or (sizes[-1] > _SUDDEN * sizes[0] + _SLIGHT).any()
    return None if cut else steps[-1]


def _velocities(path: Trajectory) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    rotations, places = path.camera_to_world[:, :3, :3], path.camera_to_world[:, :3, 3]
    turns = Rotation.from_matrix(rotations[:-1].transpose(0, 2, 1) @ rotations[1:]).as_rotvec()
    return np.hstack([np.diff(places, axis=0), turns, np.diff(np.log(path.intrinsics[:, :1]), axis=0)])


def _displaced(path: Trajectory, offsets: np.ndarray, down: np.ndarray) -> Trajectory:
    """Add offsets to a path. The pan in each turn stays about the vertical, and the rest turns with the camera.

    Otherwise a pan that runs on into a tilt, or a tilt into a pan, would roll the horizon.
    """
    from scipy.spatial.transform import Rotation

    poses, turns = path.camera_to_world.copy(), offsets[:, _TURN]
    vertical = down @ poses[0, :3, :3]
    pans = turns @ vertical
    pan, rest = (Rotation.from_rotvec(one) for one in (np.outer(pans, down), turns - np.outer(pans, vertical)))
    poses[:, :3, :3] = pan.as_matrix() @ poses[:, :3, :3] @ rest.as_matrix()
    poses[:, :3, 3] += offsets[:, _TRAVEL]
    lenses = path.intrinsics * np.exp(offsets[:, _ZOOM] * (1, 1, 0, 0))
    return Trajectory.unchecked(poses, lenses if path.has_lens else None)
