"""A map of the world from above: remembered surfaces, cameras, edits and references."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw

from ..camera import CameraPath
from ..camera.script.motions import heading
from ..media.filters import square
from ..memory import Retrieval
from ..memory.points import BARE, Points, point_cloud
from ..memory.shortlist import spread
from ..world import World
from . import style
from .report import next_references, states

_HEADROOM = 0.8
"""Metres above the highest camera at which the map cuts off ceilings."""


@dataclass(frozen=True)
class Plan:
    """A projection of the world on a square picture, with the first view facing up."""

    axes: np.ndarray
    """Three directions in the world: to the picture's right, to its bottom, and downwards."""
    centre: np.ndarray
    scale: float
    """Pixels to a metre."""
    side: int

    @classmethod
    def around(cls, path: CameraPath, points: Points, down: np.ndarray, side: int) -> "Plan":
        poses = path.camera_to_world
        right = np.cross(down, heading(poses[0], down))
        axes = np.stack([right, np.cross(down, right), down])
        corners = poses[:, :3, 3] @ axes[:2].T
        if len(points.positions):
            corners = np.vstack([corners, np.percentile(points.positions @ axes[:2].T, (3, 97), axis=0)])
        low, high = corners.min(axis=0), corners.max(axis=0)
        return cls(axes, (low + high) / 2, 0.8 * side / max(float((high - low).max()), 2.0), side)

    def place(self, positions: np.ndarray) -> np.ndarray:
        return (positions @ self.axes[:2].T - self.centre) * self.scale + self.side / 2

    def ground(self, points: Points, path: CameraPath) -> Image.Image:
        """Draw the remembered surfaces below the ceilings, the highest on top."""
        picture = np.zeros((self.side, self.side, 3), np.uint8)
        level = points.positions @ self.axes[2]
        cells = np.floor(self.place(points.positions)).astype(int)
        ceiling = (path.camera_to_world[:, :3, 3] @ self.axes[2]).min() - _HEADROOM
        shown = (level > ceiling) & ((cells >= 0) & (cells < self.side)).all(axis=1)
        order = np.flatnonzero(shown)[np.argsort(-level[shown] + 0.05 * points.coloured[shown])]
        lift = np.interp(level, np.percentile(level[order], (2, 98)), (1.7, 0.7)) if len(order) else level
        colours = np.where(points.coloured[:, None], points.rgb * 0.8, np.multiply.outer(lift, BARE))
        picture[cells[order, 1], cells[order, 0]] = colours[order].clip(1, 255)
        picture = np.where(picture > 0, picture, cv2.morphologyEx(picture, cv2.MORPH_CLOSE, square(2)))
        return Image.fromarray(np.where(picture > 0, picture, np.array(style.BACKGROUND, np.uint8)))

    def frustum(self, draw: ImageDraw.ImageDraw, view: CameraPath, colour: style.Colour, reach: float) -> tuple:
        """Draw a camera's field of view as a wedge `reach` pixels long, and return the middle of its far side."""
        pose, (fx, _, cx, _) = view.camera_to_world[0], view.intrinsics[0]
        rays = np.array([(0, 0, 0), (-cx / fx, 0, 1), ((1 - cx) / fx, 0, 1)]) * reach / self.scale
        corners = self.place(rays @ pose[:3, :3].T + pose[:3, 3])
        draw.polygon(corners.ravel().tolist(), fill=(*colour, 50), outline=colour)
        return tuple(corners[1:].mean(axis=0))

    def trail(self, draw: ImageDraw.ImageDraw, path: CameraPath, colour: style.Colour) -> None:
        draw.line(self.place(path.camera_to_world[:, :3, 3]).ravel().tolist(), fill=colour, width=2)


def draw_map(
    world: World, path: CameraPath | None = None, retrieval: Retrieval | None = None, side: int = 720
) -> np.ndarray:
    """Draw the stored surfaces, the cameras and the edits, and for a coming `path` its course and references."""
    coming = world.path[-1] if path is None else world.anchored(path)[1]
    everything = CameraPath.concatenate([world.path, coming])
    points = point_cloud(world.memory, 40, 12_000)
    plan = Plan.around(everything, points, world.memory.down, side)
    picture = plan.ground(points, everything)
    draw, state = ImageDraw.Draw(picture, "RGBA"), states(world.memory.index)
    plan.trail(draw, world.asked_path, style.FAINT)
    plan.trail(draw, world.path, style.TEXT)
    for frame in spread(np.arange(len(world)), 240):
        pose = world.path.camera_to_world[frame, :3]
        ends = plan.place(pose[:, 3] + np.outer((0, 22 / plan.scale), pose[:, 2]))
        draw.line(ends.ravel().tolist(), fill=style.STATES[state[frame]], width=2)
    for reference in [] if path is None else next_references(world, path, retrieval):
        colour = style.STATES[reference.modality]
        _label(draw, plan.frustum(draw, world.path[reference.frame], colour, 60), str(reference.frame), colour)
    plan.trail(draw, coming, style.COMING)
    plan.frustum(draw, coming[-1], style.COMING, 40)
    for number, edit in enumerate(world.edits, 1):
        _label(draw, plan.frustum(draw, world.path[edit.frame], style.EDIT, 78 + 18 * (number % 3)), f"edit {number}")
    _furnish(draw, plan)
    return np.asarray(picture)


def _label(draw: ImageDraw.ImageDraw, at: tuple, text: str, colour: style.Colour = style.EDIT) -> None:
    draw.text(at, text, colour, style.font(13), anchor="mm", stroke_width=2, stroke_fill=style.BACKGROUND)


def _furnish(draw: ImageDraw.ImageDraw, plan: Plan) -> None:
    """Draw the legend and a scale bar."""
    draw.rectangle((0, 0, plan.side, 30), fill=style.BACKGROUND)
    names = {"RGB valid": style.RGB, "depth only": style.DEPTH, "invalid": style.INVALID, "edited": style.EDIT}
    style.legend(draw, 12, 8, names | {"camera, next path": style.COMING, "preview, path as asked": style.FAINT})
    metres = 10.0 ** np.floor(np.log10(plan.side / 3 / plan.scale))
    draw.line((12, plan.side - 14, 12 + metres * plan.scale, plan.side - 14), fill=style.TEXT, width=2)
    _label(draw, (12 + metres * plan.scale / 2, plan.side - 26), f"{metres:g} m", style.TEXT)
