"""One clip, from its number to its files."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ...camera import CameraPath
from ...camera.formats.unreal import with_z_down, write_unreal_poses
from ...media.filters import nearest
from ...media.images import write_image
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
from .measures import PROXY_SIZE, coverage, revisit_rate
from .policies import walk
from .report import PLAN, draw_plan
from .routes import Routes
from .settings import DatasetSettings
from .simulator import Simulator


def record_clip(simulator: Simulator, settings: DatasetSettings, number: int, folder: Path) -> tuple[str, ClipInfo]:
    """Writes all but `clip.json`, and returns the stage's name and what that file should say."""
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
    """A shot is an image, its depth, and perhaps a mask of what moves. Only a simulator knows the floor's `routes`."""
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
    """90 degrees wide, with square pixels."""
    return 0.5, 0.5 * size[0] / size[1], 0.5, 0.5


def _write_pixels(shots: Iterable[tuple[np.ndarray, ...]], folder: Path, crf: int) -> np.ndarray:
    """Streams colour and depth to disk, and returns small copies of the depth maps."""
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
