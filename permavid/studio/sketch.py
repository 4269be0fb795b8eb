"""A world, small enough to send to the editor."""

from base64 import b64encode
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..inspector.map import Plan
from ..memory.points import point_cloud
from ..world import World
from .outline import pose_rows

MOST_POSES = 400
_MOST_FRAMES, _POINTS = 8, 24_000
_BARE = (84, 104, 140)


def sketch(world: World) -> dict[str, Any]:
    """JSON-ready poses and surface points, in level coordinates: the first view is at the origin and faces +z.

    `poses` are evenly spaced over the world's `frames`. `points` holds little-endian int16 triples of `unit` metres
    and `colours` holds bytes, both in base 64.
    """
    frames = min(len(world), _MOST_FRAMES)
    cloud = point_cloud(world.memory, frames, _POINTS // frames)
    right, back, down = Plan.around(world.path, cloud, 1).axes
    level = np.eye(4)
    level[:3, :3] = right, down, -back
    level[:3, 3] = -level[:3, :3] @ world.path.camera_to_world[0, :3, 3]
    points = cloud.positions @ level[:3, :3].T + level[:3, 3]
    unit = float(np.abs(points).max(initial=1.0)) / np.iinfo(np.int16).max
    path = world.path.resampled(min(len(world), MOST_POSES))
    return {
        "frames": len(world),
        "poses": pose_rows(CameraPath(level @ path.camera_to_world)),
        "lens": world.path.intrinsics[-1].tolist(),
        "unit": unit,
        "points": b64encode((points / unit).round().astype("<i2").tobytes()).decode(),
        "colours": b64encode(np.where(cloud.coloured[:, None], cloud.rgb, _BARE).astype(np.uint8).tobytes()).decode(),
    }
