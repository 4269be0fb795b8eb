"""Recording one clip into its files, and measuring how much it covers and how often it returns to a view."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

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
from ..clips.layout import (
    DEPTH_VIDEO,
    GRAY_SPAN,
    METRIC_DEPTH,
    POSES,
    RGB,
    ClipInfo,
    add_depth,
    add_moving,
    read_depths,
)
from .policies import walk
from .report import PLAN, draw_plan
from .routes import Routes
from .settings import DatasetSettings
from .simulator import Simulator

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


def record_clip(simulator: Simulator, settings: DatasetSettings, number: int, folder: Path) -> tuple[str, ClipInfo]:
    """Film one clip and write all its files but `clip.json`. Return the stage's name and what that file should say."""
    rng = np.random.default_rng([settings.seed, number])
    folder.mkdir(parents=True)
    with simulator.visit(rng) as stage:
        routes = Routes(stage.floor)
        poses = walk(routes, settings.motion, settings.frames, rng)
        path = CameraPath(poses, square_lens(settings.size))
        shots, caption = stage.film(path, settings.size), settings.caption or stage.description
        return stage.name, write_clip(folder, shots, path, settings.crf, number, caption, routes)


def write_clip(
    folder: Path,
    shots: Iterable[tuple[np.ndarray, ...]],
    path: CameraPath,
    crf: int,
    number: int,
    caption: str,
    routes: Routes | None = None,
) -> ClipInfo:
    """Write a clip's videos, depth, poses and plan.

    A shot is an image, its depth, and perhaps a mask of what moves. Only a simulator knows the floor's `routes`.
    """
    proxies = _write_pixels(shots, folder, crf)
    write_video(folder / DEPTH_VIDEO, _gray_frames(folder / METRIC_DEPTH, len(path)), crf=crf)
    write_unreal_poses(folder / POSES, with_z_down(path))
    write_image(folder / PLAN, draw_plan(routes, path))
    trail = path.camera_to_world[:, :3:2, 3]
    return ClipInfo(
        number=number,
        caption=caption,
        intrinsics=path.intrinsics[0].tolist(),
        frames=len(path),
        revisit_rate=revisit_rate(path, proxies),
        coverage=coverage(routes.places, trail) if routes else None,
        metres_walked=np.linalg.norm(np.diff(trail, axis=0), axis=1).sum(),
    )


def square_lens(size: tuple[int, int]) -> tuple[float, float, float, float]:
    """Give the intrinsics of a lens that is 90 degrees wide and has square pixels."""
    return 0.5, 0.5 * size[0] / size[1], 0.5, 0.5


def _write_pixels(shots: Iterable[tuple[np.ndarray, ...]], folder: Path, crf: int) -> np.ndarray:
    """Stream colour and depth to disk, and return small copies of the depth maps."""
    proxies = []

    def images(archive: zipfile.ZipFile) -> Iterator[np.ndarray]:
        for frame, (image, depth, *moving) in enumerate(shots):
            add_depth(archive, frame, depth)
            if moving:
                add_moving(archive, frame, *moving)
            proxies.append(nearest(depth, PROXY_SIZE))
            yield image

    with zipfile.ZipFile(folder / METRIC_DEPTH, "w") as archive:
        write_video(folder / RGB, images(archive), crf=crf)
    return np.array(proxies)


def _gray_frames(file: Path, frames: int) -> Iterator[np.ndarray]:
    for start in range(0, frames, GRAY_SPAN):
        yield from depth_pictures(read_depths(file, range(start, min(start + GRAY_SPAN, frames))))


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
