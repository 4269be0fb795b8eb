"""`World.render` at 832×480, against a plain splat, and against itself after many local edits.

In the first row, memory is every fourth frame of a walk through a procedural town, and the path retraces the walk
through poses that lie between the stored ones. The other rows start from a saved world, so they include loading it and
its edits. The edits are all made on the last frame, so most views show them all. The last row is the hard case: every
view needs a stored frame of its own, into which all the edits must first be laid.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import torch
from support.truth import surface

from permavid import CameraPath, World
from permavid.scenes import make_scene

from . import Options, Row, timed
from .support.walks import enlarged, stroll

SIZE, FILMED, WALK, CHUNK, EDITS = (832, 480), (416, 240), 65, 49, 30


def measure(options: Options) -> Iterator[Row]:
    scene = make_scene(7, "outdoor")
    walked = stroll(scene, WALK)
    stored, back = walked[::4], walked[-2::-2]
    images, depths = scene.render(stored, SIZE)
    world = World.from_footage(images, depths, stored)
    rendering, truth = world.memory.render(back[::6]), scene.render(back[::6], SIZE)[0]
    psnr = cv2.PSNR(rendering.rgb[rendering.known], truth[rendering.known])
    points = torch.from_numpy(np.concatenate([surface(depths[n], stored[n]) for n in range(10)])).float()
    colours = torch.from_numpy(images[:10]).view(-1, 3)
    yield Row(
        work="Warping a frame of 832×480",
        seconds=timed(lambda: replace(world.memory).render(back), 2) / len(back),  # A copy has nothing cached.
        baseline="a plain z-buffered splat of ten views",
        baseline_seconds=timed(lambda: _splat(points, colours, back[-1])),
        note=f"{psnr:.1f} dB on the {rendering.known.mean():.1%} of pixels that are known",
    )
    near = walked.at(np.linspace(WALK - 1, WALK - 17, CHUNK))
    yield _after_edits(f"Loading and warping, after {EDITS} local edits in one view", world, near)
    stored = walked.at(np.linspace(WALK - 25, WALK - 1, CHUNK))
    world = World.from_footage(*enlarged(scene, stored, FILMED, SIZE), stored)
    yield _after_edits("The same with a new stored frame for every view", world, stored[::-1])


def _after_edits(work: str, world: World, path: CameraPath) -> Row:
    with tempfile.TemporaryDirectory() as plain, tempfile.TemporaryDirectory() as edited:
        world.save(plain)
        _edited(world).save(edited)
        before, after = (timed(partial(_load_and_warp, one, path), 2) / len(path) for one in (plain, edited))
    return Row(work=work, seconds=after, baseline="after none", baseline_seconds=before)


def _load_and_warp(folder: str, path: CameraPath) -> None:
    World.load(folder).memory.render(path)


def _edited(world: World) -> World:
    """Repaint a patch, or put a box in, at each place of a grid over the current view."""
    for number in range(EDITS):
        top, left, mask = 200 + 90 * (number // 10), 20 + 80 * (number % 10), np.zeros(SIZE[::-1], bool)
        mask[top : top + 50, left : left + 50] = True
        picture, depth = world.view, world.memory.depth(-1)
        picture[mask] = 255 - picture[mask]
        if stands := number % 2 == 1:
            depth[mask] = 0.8 * depth[mask].min()
        world = world.edit(picture, mask, depth=depth, geometry=stands)
    return world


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
