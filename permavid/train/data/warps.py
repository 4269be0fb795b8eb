"""A sample for the `vace` generator: a world of a clip's earlier frames, and the control video that inference makes.

The world has two parts, as after some chunks: older frames up to a join, and recent ones from there to the current
view. An edit, if the sample has one, is made at the join, and holds in all the frames after it.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ...camera import CameraPath
from ...generation.control import Control
from ...generation.wan import control_for
from ...geometry.projection import invert, projections, typical_inverse_depth
from ...limits import OVERLAP
from ...media.filters import Size, fill_holes
from ...media.images import size_of
from ...memory import Memory
from ...memory.moving import ROAMS, stored
from ...scenes.objects import Material, Part, SceneObject
from ...scenes.tracing import Rays, Solids, trace
from ...store.records import Frames
from ...store.segment import Segment
from ...world import World
from ..clips import Clip
from .windows import Window, view_distances

_RADII = (0.08, 0.2)
"""The least and the largest radius of a ball, as shares of its distance."""
_SPEED = 0.15
"""The typical speed of a moving ball along each axis, in radii a frame."""
CASES = {"revisit": 0.35, "one picture": 0.1, "global edit": 0.35, "local edit": 0.1, "moving thing": 0.1}
"""How often each kind of sample is drawn. Depth frames appear only after a global edit, so that gets a large share."""
FLAWED = 0.4
"""The share of samples whose memory has errors."""
OVERLAPPING = 0.8
"""The share of samples whose control video may start with frames of overlap."""
_EVERY = 4
"""Of recent frames, and of the earlier ones that are closest to the coming views, one in so many is remembered."""
_POSE_ERROR = 0.006
"""The error that tracking leaves in a pose: radians of turn, and travel as a share of the scene's depth."""
_EXPOSURE = 0.05
"""The typical error in a generated frame's brightness, as a share."""
_TINT = 0.015
"""The typical error in each of its colour channels, beyond that."""
_MOST_BLUR = 1 / 120
"""The largest blur of a generated frame, as a share of the picture's width."""


@dataclass(frozen=True)
class Ball:
    """A ball to draw into posed frames. It gives any clip a local edit, or a moving thing, whose truth is known."""

    centre: np.ndarray
    radius: float
    colour: np.ndarray
    velocity: np.ndarray
    """The ball's travel in each frame, in metres."""

    @classmethod
    def in_view(cls, view: CameraPath, depth: np.ndarray, moves: bool, rng: np.random.Generator) -> Ball:
        """Place a ball somewhere in a view, in front of what the `depth` shows there."""
        row, column = (int(side * rng.uniform(0.25, 0.75)) for side in depth.shape)
        inverse_depth = invert(depth)
        distance = rng.uniform(0.6, 0.9) / max(inverse_depth[row, column], typical_inverse_depth(inverse_depth))
        pixel = (column + 0.5) / depth.shape[1], (row + 0.5) / depth.shape[0], 1, 1 / distance
        centre, radius = np.linalg.solve(projections(view)[0], pixel)[:3] * distance, distance * rng.uniform(*_RADII)
        return cls(centre, radius, rng.uniform(0, 255, 3), moves * rng.normal(0, _SPEED * radius, 3))

    def draw(self, image: np.ndarray, depth: np.ndarray, view: CameraPath, time: int) -> np.ndarray:
        """Draw the ball into an image and its depth, `time` frames after it was placed, and return its mask."""
        x, y, z = np.linalg.solve(view.camera_to_world[0], [*(self.centre + time * self.velocity), 1])[:3]
        part = Part("ball", (2 * self.radius,) * 3, (x, -y - self.radius, z), Material((0, 0, 0)))
        rays = Rays(CameraPath(np.eye(4)[None], view.intrinsics), size_of(depth))
        front = invert(trace(Solids([SceneObject("ball", (part,))]), rays)[1][0, 0])
        shown = (front > 0) & ((front < depth) | (depth <= 0))
        downwards = ((front * rays.y[0, 0, :, None])[shown] - y) / self.radius
        image[shown], depth[shown] = self.colour * (0.8 - 0.2 * downwards[:, None]), front[shown]
        return shown


@dataclass(frozen=True)
class _Shots:
    """Some frames of a clip with their poses and depth, as copies that may be painted on."""

    numbers: np.ndarray
    path: CameraPath
    images: np.ndarray
    depths: np.ndarray
    moving: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> _Shots:
        arrays = self.images[chosen], self.depths[chosen], self.moving[chosen]
        return _Shots(self.numbers[chosen], self.path[np.flatnonzero(chosen)], *arrays)


def warp_sample(
    clip: Clip, window: Window, frames: int, size: Size, rng: np.random.Generator, case: str | None = None
) -> tuple[np.ndarray, Control]:
    """Make the true frames and their control video, both `frames` long. The window's start is the current view."""
    case, now = case or rng.choice(list(CASES), p=list(CASES.values())), window.start
    flawed, overlap = rng.random() < FLAWED, OVERLAP if rng.random() < OVERLAPPING and frames > OVERLAP else 1
    at_once = case == "one picture" or (case.endswith("edit") and rng.random() < 0.5)
    join = now if at_once else max(now - int(rng.integers(OVERLAP, frames + OVERLAP)), 0)
    remembered = np.array([now]) if case == "one picture" else _remembered(clip.path, window, frames, join)
    numbers = np.union1d(remembered, np.arange(now, now + frames))
    depths = clip.depths(numbers, size)
    assert depths is not None
    shots = _Shots(numbers, clip.path[numbers], clip.frames(numbers, size), depths, clip.moving(numbers, size))

    older = _record(shots[numbers <= join], flawed, rng, current=at_once)
    world = _changed(World(Memory.of([older], size)), shots, join, now, case, rng)
    if join < now:
        recent = _record(shots[(numbers > join) & (numbers <= now)], flawed, rng, current=True)
        world = World(world.memory.with_frames(recent))
    lead = world.request(clip.path[now : now + 2]).lead_in(overlap)
    control = control_for(world.request(clip.path[now : now + frames - lead]), overlap=overlap)
    return shots.images[(numbers >= now - lead) & (numbers < now + frames - lead)], control


def _remembered(path: CameraPath, window: Window, frames: int, join: int) -> np.ndarray:
    """Choose the few frames that the warp would pick from the whole history, which keeps a sample's cost level."""
    now = window.start
    closest = [view_distances(path, now, view).argmin() for view in range(now, now + frames, _EVERY)]
    recent = [*range(join, now, _EVERY), *range(max(now - OVERLAP + 1, 0), now + 1)]
    return np.unique([*window.references, *closest, *recent])


def _record(shots: _Shots, flawed: bool, rng: np.random.Generator, current: bool) -> Frames:
    """Store frames as a chunk of memory, with the errors of real memory if `flawed`.

    Shots that end at the `current` view keep their poses and colours, since the truth goes on from those.
    """
    path, images, depths = shots.path, shots.images, shots.depths
    if flawed:
        depths = np.array([as_predicted(depth, rng) for depth in depths])
    if flawed and not current:
        path, images = as_tracked(path, depths[-1], rng), np.array([as_generated(image, rng) for image in images])
    return Frames((Segment.write(None, path, images, depths, **stored(shots.moving * ROAMS)),), len(path))


def _changed(world: World, shots: _Shots, join: int, now: int, case: str, rng: np.random.Generator) -> World:
    """Paint the case into the shots from the join on, and make its edit in the world."""
    first = int(np.searchsorted(shots.numbers, join))
    if case == "global edit":  # No older colour is shown after it, so the picture need not change.
        return world.edit(shots.images[first], scope="global", prompt="")
    if case not in ("local edit", "moving thing"):
        return world
    moves = case == "moving thing"
    seen = int(np.searchsorted(shots.numbers, now if moves else join))
    ball = Ball.in_view(shots.path[seen], shots.depths[seen], moves, rng)
    masks = [
        ball.draw(shots.images[at], shots.depths[at], shots.path[at], shots.numbers[at] - now)
        for at in range(first, len(shots.numbers))
    ]
    if moves:
        shots.moving[first:] |= masks
    elif masks[0].any():
        return world.edit(shots.images[first], masks[0], "local", depth=shots.depths[first], geometry=True)
    return world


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
