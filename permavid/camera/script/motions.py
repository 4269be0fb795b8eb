"""The geometry of each kind of move. A motion continues a history and can say itself in script words."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...identity import digest
from ...media.images import SKY
from ..formats.transforms import from_parts
from ..trajectory import Trajectory
from .operating import blended

TRAVEL_KEYS = {"w": (0, 0, 1), "s": (0, 0, -1), "d": (1, 0, 0), "a": (-1, 0, 0)}
LOOK_KEYS = {"right": (0, 1, 0), "left": (0, -1, 0), "up": (1, 0, 0), "down": (-1, 0, 0)}
AXIS_WORDS = {
    "forward": ("forward", "back"),
    "strafe": ("strafe right", "strafe left"),
    "rise": ("rise", "lower"),
    "turn": ("turn right", "turn left"),
    "tilt": ("tilt up", "tilt down"),
    "orbit": ("orbit right", "orbit left"),
}
"""For each field of `Glide` that steers, the words for its positive and its negative direction."""
AMOUNT_WORDS = AXIS_WORDS | {"roll": ("roll right", "roll left")}
EASINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "": lambda t: t,
    "ease": lambda t: t * t * (3 - 2 * t),
    "ease in": lambda t: t * t,
    "ease out": lambda t: t * (2 - t),
}
DEFAULT_ORBIT_RADIUS = 3.0
"""The radius of an orbit, in metres, if the script names none and memory has no depth at the pivot."""
_CENTRE = (0.5, 0.5)
_FULL_FRAME = 36.0
"""Millimetres along the longer side of the sensor that a focal length is named for."""
_FOCAL_LENGTHS = (2.0, 1200.0)
"""The shortest and longest lens in millimetres, which see about 170° and 2°."""
_MAX_ROLL = np.sin(np.radians(10))
"""The sine of the largest roll at which a first view still counts as level."""


@dataclass(frozen=True)
class Surroundings:
    """What a move may need to know of the world, beside the path that was asked so far."""

    down: np.ndarray
    depth_from: Callable[[Trajectory], np.ndarray] | None = None
    """A depth map, of any size, for a view: metres, and 0 where unknown."""
    filmed: Trajectory | None = None
    """Where the frames so far really are."""
    cuts: frozenset[int] = frozenset()
    """The frames that a cut made."""
    rolled: bool = False
    """Whether the script has rolled the camera, so that its x axis no longer tells which way it faces."""
    opening: int = 0
    """The frame that the video opens on. Those before it, such as a panorama's tiles, are only memory."""

    def heading(self, pose: np.ndarray) -> np.ndarray:
        return _level(pose[:3, 2], pose, self.down) if self.rolled else heading(pose, self.down)


@dataclass(frozen=True)
class Key:
    """The short form: `rate` metres or degrees per frame, along or about one of the camera's own axes."""

    key: str
    rate: float

    def words(self, frames: int) -> str:
        return f"{self.key}-{frames}-{number_words(self.rate)}"

    def path(self, history: Trajectory, frames: int, around: Surroundings) -> Trajectory:
        amounts = np.arange(frames) * self.rate
        if self.key in TRAVEL_KEYS:
            steps = _travel(np.outer(amounts, TRAVEL_KEYS[self.key]))
        else:
            steps = _spin(np.array(LOOK_KEYS[self.key]), amounts)
        return Trajectory(history.camera_to_world[-1] @ steps, history[-1].lenses)


@dataclass(frozen=True)
class Retrace:
    """A move back along the latest poses, in reverse order."""

    def words(self, frames: int) -> str:
        return f"v-{frames}"

    def path(self, history: Trajectory, frames: int, around: Surroundings) -> Trajectory:
        if frames > len(history):
            raise InputError(f"it retraces {frames} frames, but there are only {len(history)} so far.")
        return history[::-1][:frames]


@dataclass(frozen=True)
class Glide:
    """Any mix of the readable moves, in metres and degrees over the whole move; with none, the camera holds.

    Travel is straight and level, by the heading at the start. Turns and orbits go round the vertical, and a roll round
    the camera's own axis.
    """

    forward: float = 0.0
    strafe: float = 0.0
    rise: float = 0.0
    turn: float = 0.0
    tilt: float = 0.0
    orbit: float = 0.0
    pivot: tuple[float, float] = _CENTRE
    radius: float | None = None
    easing: str = ""
    roll: float = 0.0
    zoom: float = 1.0
    """Multiplies the focal length."""
    lens: float | None = None
    """The focal length to end on, in millimetres on a full-frame sensor."""
    target: tuple[float, float] | None = None
    """The point of the picture that the camera ends up looking at."""

    def words(self, frames: int) -> str:
        around = "" if self.pivot == _CENTRE else f" around {number_words(*self.pivot)}"
        around += "" if self.radius is None else f" radius {number_words(self.radius)}"
        parts = []
        for axis, both in AMOUNT_WORDS.items():
            if amount := getattr(self, axis):
                parts.append(f"{both[amount < 0]} {number_words(abs(amount))}{around * (axis == 'orbit')}")
        if self.target:
            parts.append(f"look at {number_words(*self.target)}")
        if self.lens:
            parts.append(f"lens {number_words(self.lens)}")
        if self.zoom != 1:
            out = float(f"{1 / self.zoom:.12g}")
            parts.append(f"zoom in {number_words(self.zoom)}" if self.zoom > 1 else f"zoom out {number_words(out)}")
        return f"{' and '.join(parts) or 'hold'} for {frames} frames {self.easing}".strip()

    def path(self, history: Trajectory, frames: int, around: Surroundings) -> Trajectory:
        progress = EASINGS[self.easing](np.linspace(0, 1, frames))
        start, down, lenses = history.camera_to_world[-1], around.down, self._lenses(history, progress)
        ahead = around.heading(start)
        right = np.cross(down, ahead)
        look = _spin(down, self.turn * progress) @ _spin(right, self.tilt * progress)
        travel = _travel(np.outer(progress, self.forward * ahead + self.strafe * right - self.rise * down))
        poses = travel @ _about(start[:3, 3], look) @ start
        if self.orbit:
            centre = _place_of(self.pivot, history, around, self.radius)
            poses = _about(centre, _spin(down, -self.orbit * progress)) @ poses
        if self.target:
            target = _place_of(self.target, history, around)
            poses = _aimed(poses, _ray(_CENTRE, lenses[-1]), target, progress, down)
        if self.roll:
            poses = poses @ _spin(np.array([0, 0, 1]), self.roll * progress)
        return Trajectory(poses, lenses if history.has_lens or self.lens or self.zoom != 1 else None)

    def _lenses(self, history: Trajectory, progress: np.ndarray) -> np.ndarray:
        """The focal length grows by the same share in every frame, which looks like a steady zoom."""
        lens = history.intrinsics[-1]
        millimetres = lens[:2].min() * _FULL_FRAME
        zoom = self.lens / millimetres if self.lens else self.zoom
        if zoom != 1 and not _FOCAL_LENGTHS[0] <= zoom * millimetres <= _FOCAL_LENGTHS[1]:
            shortest, longest = _FOCAL_LENGTHS
            raise InputError(f"it ends on a {zoom * millimetres:.4g} mm lens. Stay within {shortest:g} to {longest:g}.")
        return lens * zoom ** np.outer(progress, (1, 1, 0, 0))


@dataclass(frozen=True)
class GoBack:
    """A move in a straight line to the view of an earlier frame."""

    frame: int
    easing: str = ""

    def words(self, frames: int) -> str:
        return f"go back to frame {self.frame} for {frames} frames {self.easing}".strip()

    def path(self, history: Trajectory, frames: int, around: Surroundings) -> Trajectory:
        progress = EASINGS[self.easing](np.linspace(0, 1, frames))
        ends, down = _back_to(self.frame, history, around), around.down
        start, end = ends.camera_to_world
        turn = _turn_between(around.heading(start), around.heading(end), down)
        # The turn is made apart, round the vertical: the shortest rotation between two tilted views rolls the horizon.
        unturned = _about(end[:3, 3], _spin(down, np.array([-turn])))[0] @ end
        rest = Trajectory.unchecked(np.stack([start, unturned]), ends.lenses).at(progress)
        poses = _about(rest.camera_to_world[:, :3, 3], _spin(down, turn * progress)) @ rest.camera_to_world
        return Trajectory(poses, rest.lenses)


@dataclass(frozen=True)
class Loop:
    """A move back to the first view that arrives with the motion that left it, so that the video can repeat."""

    def words(self, frames: int) -> str:
        return f"loop for {frames} frames"

    def path(self, history: Trajectory, frames: int, around: Surroundings) -> Trajectory:
        if len(history) < around.opening + 2:
            raise InputError("there is no motion to come back to yet. Put a move before it.")
        # Played backwards, it is a move that goes on from the shot's first frames, also played backwards.
        way_back, first_frames = GoBack(0).path(history, frames, around), history[around.opening :][:3]
        return blended(way_back[::-1], first_frames[::-1], around.down)[::-1]


@dataclass(frozen=True)
class Cut:
    """A cut to the view of an earlier frame. It adds one frame."""

    frame: int
    for_edit: bool = False
    """True if it is made only so that the frame can be edited. The cut and the edit are then undone together."""

    def words(self, frames: int) -> str:
        return f"cut to frame {self.frame}"

    def path(self, history: Trajectory, frames: int, around: Surroundings) -> Trajectory:
        return _back_to(self.frame, history, around)


@dataclass(frozen=True)
class CutAhead:
    """A cut to the view at which a move would end, which need never have been filmed. It adds one frame."""

    move: Glide

    def words(self, frames: int) -> str:
        return f"cut to {self.move.words(frames).rpartition(' for ')[0]}"

    def path(self, history: Trajectory, frames: int, around: Surroundings) -> Trajectory:
        return self.move.path(history, 2, around)


@dataclass(frozen=True, eq=False)
class Recorded:
    """Poses that are already known, such as a camera file's."""

    poses: Trajectory
    label: str = ""
    """The words of the path that these poses were fitted from, so that it stays one step in any world."""

    def words(self, frames: int) -> str:
        if self.label:
            return self.label
        content = self.poses.camera_to_world.tobytes() + self.poses.intrinsics.tobytes()
        in_place = " in the world's coordinates" if self.poses.in_world else ""
        return f"camera path of {frames} poses ({digest(content)}){in_place}"

    def path(self, history: Trajectory, frames: int, around: Surroundings) -> Trajectory:
        return self.poses.starting_at(history)


Motion = Key | Retrace | Glide | GoBack | Loop | Cut | CutAhead | Recorded
"""Each kind says itself in script `words`, and gives the `path` of so many frames that goes on from a history."""


def gravity(history: Trajectory) -> np.ndarray:
    """The direction of gravity: the world axis by which the first view is about level, or else that view's own y."""
    right, down = history.camera_to_world[0, :3, :2].T
    nearest = np.abs(down).argmax()
    if abs(right[nearest]) < _MAX_ROLL:
        return np.eye(3)[nearest] * np.sign(down[nearest])
    return down / np.linalg.norm(down)


def heading(pose: np.ndarray, down: np.ndarray) -> np.ndarray:
    """The level direction that a camera faces, also when it looks straight down or lies on its side."""
    ahead = np.cross(pose[:3, 0], down)
    ahead = ahead if np.linalg.norm(ahead) > 1e-3 else np.cross(np.cross(down, pose[:3, 2]), down)
    return ahead / np.linalg.norm(ahead)


def pivot_distance(point: tuple[float, float], history: Trajectory, around: Surroundings) -> float:
    """Metres to what the last view shows at a point of the picture, or the default radius where that is unknown."""
    depth = _depth_near(point, around.depth_from(history[-1])) if around.depth_from else 0
    return depth * float(np.linalg.norm(_ray(point, history.intrinsics[-1]))) or DEFAULT_ORBIT_RADIUS


def _place_of(
    point: tuple[float, float], history: Trajectory, around: Surroundings, distance: float | None = None
) -> np.ndarray:
    """Where a point of the last view lies in the world."""
    ray, pose = _ray(point, history.intrinsics[-1]), history.camera_to_world[-1]
    return pose[:3, :3] @ ray / np.linalg.norm(ray) * (distance or pivot_distance(point, history, around)) + pose[:3, 3]


def _ray(point: tuple[float, float], lens: np.ndarray) -> np.ndarray:
    return np.append((point - lens[2:]) / lens[:2], 1)


def _level(direction: np.ndarray, pose: np.ndarray, down: np.ndarray) -> np.ndarray:
    """The horizontal part of a direction, as a unit vector. For a vertical direction it is the camera's heading."""
    level = direction - (direction @ down) * down
    return level / length if (length := np.linalg.norm(level)) > 1e-3 else heading(pose, down)


def _aimed(
    poses: np.ndarray, sight: np.ndarray, target: np.ndarray, progress: np.ndarray, down: np.ndarray
) -> np.ndarray:
    """Poses that all face one way, panned and tilted more and more until the ray `sight` meets the target."""
    facing, towards = poses[0, :3, :3] @ sight, target - poses[:, :3, 3]
    ahead = _level(facing, poses[0], down)
    turns = np.unwrap(_turn_between(ahead, towards, down), period=360)
    tilts = _elevation(towards, down) - _elevation(facing, down)
    look = _spin(down, turns * progress) @ _spin(np.cross(down, ahead), tilts * progress)
    return _about(poses[:, :3, 3], look) @ poses


def _turn_between(first: np.ndarray, last: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Degrees to the right, from a level direction to the bearing of one or more others."""
    return np.degrees(np.arctan2(np.cross(first, last) @ down, last @ first))


def _elevation(directions: np.ndarray, down: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(-directions @ down, np.linalg.norm(np.cross(directions, down), axis=-1)))


def _back_to(frame: int, history: Trajectory, around: Surroundings) -> Trajectory:
    """Give two poses: the last one, and that from which an earlier frame was really filmed."""
    if frame >= len(history):
        raise InputError(f"frame {frame} doesn't exist yet; the frames so far are 0 to {len(history) - 1}.")
    frame = frame or around.opening
    filmed = around.filmed if around.filmed and frame < len(around.filmed) else history
    return history.concatenate([history[-1], filmed[frame]])


def _depth_near(point: tuple[float, float], depth: np.ndarray) -> float:
    """The depth at a point, or round it where it has a hole or sky; 0 if there is none near."""
    height, width = depth.shape
    across, down = (np.arange(width) + 0.5) / width - point[0], (np.arange(height) + 0.5) / height - point[1]
    distance = np.hypot(across, down[:, None])
    for reach in (0.012, 0.02, 0.05, 0.1, 0.2):
        if (known := depth[(distance < reach) & (depth > 0) & (depth < SKY)]).size:
            return float(np.quantile(known, 0.5, method="lower"))
    return 0.0


def _travel(offsets: np.ndarray) -> np.ndarray:
    """Make N×4×4 transforms that move by N×3 offsets."""
    return from_parts(np.tile(np.eye(3), (len(offsets), 1, 1)), offsets)


def _spin(axis: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Make N×4×4 transforms that turn about a unit axis through the origin."""
    from scipy.spatial.transform import Rotation  # Slow to import, and parsing needs none of it.

    turns = Rotation.from_rotvec(np.outer(degrees, axis), degrees=True)
    return from_parts(turns.as_matrix(), np.zeros((len(degrees), 3)))


def _about(centre: np.ndarray, spins: np.ndarray) -> np.ndarray:
    """The same rotations round a point, or round one point each."""
    centres = np.atleast_2d(centre)
    return _travel(centres) @ spins @ _travel(-centres)


def number_words(*values: float) -> str:
    """Write numbers as the shortest text that reads back as the same numbers."""
    return " ".join(repr(float(value)).removesuffix(".0") for value in values)
