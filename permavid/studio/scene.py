"""Draws a world for the editor: its surfaces for the map, and its pictures for the viewfinder."""

from base64 import b64encode
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from ..camera import CameraPath
from ..camera.script.motions import Surroundings, heading
from ..camera.trajectory import Trajectory
from ..media.filters import grid
from ..memory.points import BARE, point_cloud
from ..store.timeline import opening
from ..world import World

_MOST_FRAMES = 12
"""How many frames the map's points are taken from. They cover a full turn, and are read in a moment."""
_POINTS = 48_000
"""How many points the map gets: about one for every two of its pixels."""
VIEW_PIXELS = 256 * 144
"""The area of the viewfinder's picture, which is about the size at which it is shown."""
_UNSEEN = np.array([(98, 68, 119)] * 3 + [(24, 22, 32)] * 7)
"""The colours across one stripe of the pattern that marks what no frame shows."""
_MOST_DEPTHS = 64
"""How many views' depth maps are cached for a world. A script has one for each orbit."""

_depths: WeakKeyDictionary[World, dict[bytes, np.ndarray]] = WeakKeyDictionary()


def surroundings_of(world: World) -> Surroundings:
    """Give the world's surroundings with a cache, so that each orbit's view is warped once and not at every key."""
    depths = _depths.setdefault(world, {})

    def depth_from(view: Trajectory) -> np.ndarray:
        key = view.camera_to_world.tobytes() + view.intrinsics.tobytes()
        if (depth := depths.get(key)) is None:
            if len(depths) >= _MOST_DEPTHS:
                depths.clear()
            depth = depths[key] = world.depth_from(view)
        return depth

    return replace(world.surroundings, depth_from=depth_from)


def levelling(world: World) -> np.ndarray:
    """Give the 4×4 matrix to the editor's coordinates: the first view is at the origin facing +z, and +y is down."""
    first, down = world.path.camera_to_world[opening(world.memory.records)], world.memory.down
    ahead, level = heading(first, down), np.eye(4)
    level[:3, :3] = np.cross(down, ahead), down, ahead
    level[:3, 3] = -level[:3, :3] @ first[:3, 3]
    return level


def sketch(world: World) -> dict[str, Any]:
    """Describe a world's surfaces as JSON: a cloud of points in the editor's coordinates.

    `points` holds little-endian int16 triples of `unit` metres and `colours` holds bytes, both in base 64.
    """
    frames = min(len(world), _MOST_FRAMES)
    cloud, level = point_cloud(world.memory, frames, _POINTS // frames), levelling(world)
    points = cloud.positions @ level[:3, :3].T + level[:3, 3]
    unit = float(np.abs(points).max(initial=1.0)) / np.iinfo(np.int16).max
    return {
        "unit": unit,
        "points": b64encode((points / unit).round().astype("<i2").tobytes()).decode(),
        "colours": b64encode(np.where(cloud.coloured[:, None], cloud.rgb, BARE).astype(np.uint8).tobytes()).decode(),
    }


def view_from(world: World, view: CameraPath) -> np.ndarray:
    """Draw a small picture of memory from one pose, by the warp that a run uses."""
    seen = world.memory.render(view, grid(VIEW_PIXELS, world.size))
    stripes = _UNSEEN[np.indices(seen.known[0].shape).sum(axis=0) % len(_UNSEEN)]
    behind = np.where(seen.depth[0, ..., None] > 0, BARE, stripes)
    return np.where(seen.known[0, ..., None], seen.rgb[0], behind).astype(np.uint8)


def encoded(image: np.ndarray) -> tuple[bytes, str]:
    """Encode a picture for the browser, and give its media type: JPEG for RGB, and PNG for RGBA."""
    if image.shape[2] == 4:
        return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGBA2BGRA))[1].tobytes(), "image/png"
    return cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes(), "image/jpeg"


def picture_address(image: np.ndarray) -> str:
    """Give a data URL, which holds the picture itself."""
    data, kind = encoded(image)
    return f"data:{kind};base64,{b64encode(data).decode()}"
