"""Filming one clip in a simulator, writing its files, and measuring how far it goes and how often it returns."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from ...camera import CameraPath
from ...camera.formats.unreal import with_z_down, write_unreal_poses
from ...geometry.projection import between, invert, pixels
from ...geometry.visibility import depth_test
from ...media.filters import nearest
from ...media.images import SKY, write_image
from ...media.video import write_video
from ...memory.pictures import depth_pictures
from ...scenes import LIGHTS, make_scene
from ...scenes.floor import Floor
from ...scenes.layouts import cluttered
from ...scenes.scene import Kind
from ..clips.clip import DEPTH_VIDEO, GRAY_SPAN, METRIC_DEPTH, POSES, RGB, ClipInfo, add_frame, read_depths
from .policies import walk
from .routes import Routes
from .settings import DatasetSettings

Shots = Iterable[tuple[np.ndarray, ...]]
"""For each frame: its image, its depth in metres, and perhaps a mask of what moves."""

PLAN = "plan.png"
PROXY_SIZE = (48, 32)
"""The size of the depth maps on which revisits are measured."""
SAME_VIEW = 0.5
"""Two frames have the same view if each sees this share of the other's surface."""
LOST_VIEW = 0.1
"""A view is lost once a frame sees less than this share of it."""
NEARBY_METRES = 2.0
"""A place counts as covered if the camera passes within this distance."""
_MOST_VIEWS = 500
"""The most frames that are compared for revisits, since the work grows with their square."""
_PIXELS_AT_ONCE = 2_000_000
"""How many pixels are rendered in one batch of frames, which bounds the memory that takes."""
_PLAN_SIDE = 256
"""The width and height of the picture of a clip's path, in pixels."""
_BLOCKED, _OUT_OF_REACH, _REACHABLE = (70, 74, 82), (214, 214, 210), (250, 250, 246)
"""The colours of the floor in that picture."""
_FIRST, _LAST = (30, 100, 220), (235, 80, 30)
"""The colours of the path's two ends."""


class Stage(NamedTuple):
    """A place to film. Its ground is y = 0, +y is down, and the origin is free to stand on."""

    name: str
    description: str
    floor: Callable[[], Floor]
    """Maps the free space on the ground."""
    film: Callable[[CameraPath, tuple[int, int]], Shots]
    """Films a path at a size."""


Simulator = Callable[[np.random.Generator], AbstractContextManager[Stage]]
"""Opens a stage for one clip."""


@contextmanager
def procedural(settings: DatasetSettings, rng: np.random.Generator) -> Iterator[Stage]:
    """Build a new scene as a stage. Its seed is at least 2³², so that the scenes of smaller ones stay unseen."""
    drawn: Kind = "room" if rng.random() < 0.5 else "outdoor"
    kind = drawn if settings.scenes == "mixed" else settings.scenes
    seed, light = int(rng.integers(2**32, 2**63)), str(rng.choice(list(LIGHTS)))
    scene = cluttered(make_scene(seed, kind, settings.style, light), settings.clutter, rng)

    def film(path: CameraPath, size: tuple[int, int]) -> Shots:
        step = max(1, _PIXELS_AT_ONCE // (size[0] * size[1]))
        for start in range(0, len(path), step):
            yield from zip(*scene.render(path[start : start + step], size), strict=True)

    yield Stage(kind, scene.description, lambda: scene.floor, film)


def record_clip(simulator: Simulator, settings: DatasetSettings, number: int, folder: Path) -> tuple[str, ClipInfo]:
    """Film one clip and write all its files but `clip.json`. Return the stage's name and what that file should say."""
    rng = np.random.default_rng([settings.seed, number])
    folder.mkdir(parents=True)
    with simulator(rng) as stage:
        routes = Routes(stage.floor())
        poses = walk(routes, settings.motion, settings.frames, rng)
        path = CameraPath(poses, square_lens(settings.size))
        shots, caption = stage.film(path, settings.size), settings.caption or stage.description
        return stage.name, write_clip(folder, shots, path, settings.crf, number, caption, routes)


def write_clip(
    folder: Path, shots: Shots, path: CameraPath, crf: int, number: int, caption: str, routes: Routes | None = None
) -> ClipInfo:
    """Write a clip's videos, depth, poses and plan. Only a simulator knows the floor's `routes`."""
    proxies = []

    def images(archive: zipfile.ZipFile) -> Iterator[np.ndarray]:
        for frame, (image, depth, *moving) in enumerate(shots):
            add_frame(archive, frame, depth, *moving)
            proxies.append(nearest(depth, PROXY_SIZE))
            yield image

    with zipfile.ZipFile(folder / METRIC_DEPTH, "w") as archive:
        write_video(folder / RGB, images(archive), crf=crf)
    spans = (range(len(path))[start : start + GRAY_SPAN] for start in range(0, len(path), GRAY_SPAN))
    gray = (picture for span in spans for picture in depth_pictures(read_depths(folder / METRIC_DEPTH, span)))
    write_video(folder / DEPTH_VIDEO, gray, crf=crf)
    write_unreal_poses(folder / POSES, with_z_down(path))
    write_image(folder / PLAN, _draw_plan(routes, path))
    trail = path.camera_to_world[:, :3:2, 3]
    return ClipInfo(
        number=number,
        caption=caption,
        intrinsics=path.intrinsics[0].tolist(),
        frames=len(path),
        revisit_rate=revisit_rate(path, np.array(proxies)),
        coverage=coverage(routes.places, trail) if routes else None,
        metres_walked=np.linalg.norm(np.diff(trail, axis=0), axis=1).sum(),
    )


def square_lens(size: tuple[int, int]) -> tuple[float, float, float, float]:
    """Give the intrinsics of a lens that is 90 degrees wide and has square pixels."""
    return 0.5, 0.5 * size[0] / size[1], 0.5, 0.5


def revisit_rate(path: CameraPath, depths: np.ndarray) -> float:
    """Measure the share of frames that come back to an earlier view which was lost in between.

    Two frames have the same view when each sees half of the other's surface. A view is lost once a frame sees under a
    tenth of it, so standing still or drifting is no revisit. `depths` may be small; every second frame is measured, or
    fewer in a very long clip.
    """
    stride = max(2, -(-len(path) // _MOST_VIEWS))
    seen = _overlaps(path[::stride], invert(depths[::stride]))
    lost = np.logical_or.accumulate(np.triu(seen < LOST_VIEW), axis=1)
    return float((lost & (np.minimum(seen, seen.T) >= SAME_VIEW)).any(axis=0).mean())


def _overlaps(path: CameraPath, inverse_depth: np.ndarray) -> np.ndarray:
    """Measure, at [a, b], the share of the surface in frame a that frame b sees. Sky is no surface."""
    count, height, width = inverse_depth.shape
    samples = pixels(inverse_depth).reshape(count, 4, height, width)[..., 1::4, 1::4].reshape(count, 4, -1)
    seen = np.zeros((count, count))
    for frame, points in enumerate(samples):
        solid = points[:, points[3] > 1.5 / SKY]
        visible = depth_test(between(path[frame], path), solid, inverse_depth).unoccluded()
        seen[frame] = visible.sum(axis=1) / max(solid.shape[1], 1)
    return seen


def coverage(places: np.ndarray, trail: np.ndarray) -> float:
    """Measure the share of the (x, z) `places` that the trail passes within two metres of."""
    return float(np.isfinite(KDTree(trail).query(places[::7], distance_upper_bound=NEARBY_METRES)[0]).mean())


def _draw_plan(routes: Routes | None, path: CameraPath) -> np.ndarray:
    """Draw the floor from above, with the path running from blue to red and ticks where the camera looks."""
    trail = path.camera_to_world[:, :3:2, 3]
    if routes:
        floor = routes.floor
        scale = _PLAN_SIDE / (max(floor.blocked.shape) * floor.cell)
        across = (np.arange(_PLAN_SIDE) + 0.5 - _PLAN_SIDE / 2) / scale
        states = 1 + routes.reachable.astype(np.uint8) - floor.blocked
        rows, columns = floor.cells(np.column_stack([across, -across]))
        plan = np.array([_BLOCKED, _OUT_OF_REACH, _REACHABLE], np.uint8).take(states[rows][:, columns], axis=0)
    else:
        trail = trail - (trail.min(axis=0) + trail.max(axis=0)) / 2
        scale = 0.45 * _PLAN_SIDE / max(np.abs(trail).max(), 1)
        plan = np.full((_PLAN_SIDE, _PLAN_SIDE, 3), _REACHABLE, np.uint8)
    points = trail * (scale, -scale) + _PLAN_SIDE / 2
    tips = points + path.camera_to_world[:, :3:2, 2] * (10, -10)
    for frame, colour in enumerate(np.linspace(_FIRST, _LAST, len(path) - 1).tolist()):
        line = [points[frame], points[frame + 1]] if frame % 12 else [tips[frame], points[frame], points[frame + 1]]
        cv2.polylines(plan, [(np.array(line) * 16).astype(np.int32)], False, colour, 1, cv2.LINE_AA, shift=4)
    return plan
