"""`World.render` at 832×480, on two cores, by the wall clock.

Memory is every fourth frame of a 193-frame walk through a procedural town. The path retraces the walk backwards through
poses that lie between the stored ones, and PSNR is taken against the scene's own pictures of them, on known pixels.
The baseline splats ten stored views with torch, one pixel for each point, from points unprojected beforehand.
"""

import time
from collections.abc import Iterator

import cv2
import numpy as np
import torch
from support.truth import surface

from permavid import CameraPath, World
from permavid.scenes import make_scene

from . import Options, Row, timed
from .support.walks import stroll

SIZE, WALK = (832, 480), 193


def measure(options: Options) -> Iterator[Row]:
    torch.set_num_threads(2)
    scene = make_scene(7, "outdoor")
    walked = stroll(scene, WALK)
    stored, back = walked[::4], CameraPath.concatenate([walked[-1], walked[-3::-4]])
    images, depths = scene.render(stored, SIZE)
    world = World.from_footage(images, depths, stored)
    rendering, truth = world.render(back), scene.render(back[1::6], SIZE)[0]
    known = rendering.known[1::6]
    psnr = cv2.PSNR(rendering.rgb[1::6][known], truth[known])
    ten = range(0, len(stored), 5)
    points = torch.from_numpy(np.concatenate([surface(depths[n], stored[n]) for n in ten])).float()
    colours, views = torch.from_numpy(images[ten]).view(-1, 3), range(1, len(back), 8)
    plain = timed(lambda: [_splat(points, colours, back[view]) for view in views], 2, time.perf_counter)
    yield Row(
        work="Warping a frame of 832×480, two cores",
        seconds=timed(lambda: world.render(back), 3, time.perf_counter) / len(back),
        baseline="a plain z-buffered splat of ten views",
        baseline_seconds=plain / len(views),
        note=f"{psnr:.1f} dB on the {known.mean():.1%} of pixels that are known",
    )


def _splat(points: torch.Tensor, colours: torch.Tensor, view: CameraPath) -> torch.Tensor:
    (width, height), pose = SIZE, torch.tensor(view.world_to_camera[0]).float()
    fx, fy, cx, cy = (view.intrinsics[0] * (width, height, width, height)).tolist()
    x, y, z = torch.addmm(pose[:3, 3:], pose[:3, :3], points.T)
    column, row = fx * x / z + cx, fy * y / z + cy
    inside = ((z > 0) & (column >= 0) & (column < width) & (row >= 0) & (row < height)).nonzero()[:, 0]
    pixel, z = row[inside].long() * width + column[inside].long(), z[inside]
    wins = z == torch.full((width * height,), torch.inf).scatter_reduce_(0, pixel, z, "amin")[pixel]
    picture = torch.zeros(width * height, 3, dtype=torch.uint8)
    picture[pixel[wins]] = colours[inside[wins]]
    return picture
