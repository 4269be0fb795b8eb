"""What a dataset came to: its figures, its table and a picture of its paths."""

import csv
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ...camera import CameraPath
from ...media.files import atomic
from ...media.images import read_image, write_image
from ...media.text import as_cell, read_rows, slashed
from ..clips.layout import DEPTH_VIDEO, POSES, RGB, TABLE, ClipInfo
from .routes import Routes

PLAN, PATHS = "plan.png", "paths.png"
_SIDE, _COLUMNS, _MOST_PLANS = 256, 4, 16
_BLOCKED, _OUT_OF_REACH, _REACHABLE = (70, 74, 82), (214, 214, 210), (250, 250, 246)
_FIRST, _LAST = np.array([30, 100, 220]), np.array([235, 80, 30])
_COLUMN_NAMES = "video prompt vace_reference_image poses depth original_pose_height original_pose_width"


@dataclass(frozen=True)
class DatasetReport:
    clips: int
    recorded: int
    """How many clips this run made. The others were there before."""
    frames: int
    revisit_rate: float
    least_revisit_rate: float
    coverage: float | None
    """The mean share of a floor that a clip covers, or None for footage."""
    metres_walked: float
    table: str
    picture: str
    left_out: int
    """How many of the user's clips can't be used."""


def write_report(
    root: Path, clips: dict[Path, ClipInfo], recorded: int, size: tuple[int, int], left_out: int = 0
) -> DatasetReport:
    """Write a dataset's table and the picture of its paths, and sum it up. The `clips` are keyed by folder."""
    clips = dict(sorted(clips.items(), key=lambda clip: clip[1].number))
    _write_table(root, clips, size)
    plans = [_labelled(read_image(folder / PLAN), info) for folder, info in list(clips.items())[:_MOST_PLANS]]
    columns = min(_COLUMNS, len(plans))
    plans += [np.full_like(plans[0], 255)] * (-len(plans) % columns)
    write_image(root / PATHS, np.vstack([np.hstack(plans[i : i + columns]) for i in range(0, len(plans), columns)]))
    infos = clips.values()
    covered = [info.coverage for info in infos if info.coverage is not None]
    return DatasetReport(
        clips=len(clips),
        recorded=recorded,
        frames=sum(info.frames for info in infos),
        revisit_rate=sum(info.revisit_rate for info in infos) / len(clips),
        least_revisit_rate=min(info.revisit_rate for info in infos),
        coverage=sum(covered) / len(covered) if covered else None,
        metres_walked=sum(info.metres_walked for info in infos),
        table=str(root / TABLE),
        picture=str(root / PATHS),
        left_out=left_out,
    )


def _write_table(root: Path, clips: dict[Path, ClipInfo], size: tuple[int, int]) -> None:
    """Add rows for the clips that a dataset's table lacks. Whatever someone has written there stays."""
    rows = list(read_rows(root / TABLE, {"video"}, keep_case=True).values()) if (root / TABLE).is_file() else []
    columns = {name.lower(): name for name in (*_COLUMN_NAMES.split(), *(name for row in rows for name in row))}
    listed = {slashed(row.get(columns["video"], "")) for row in rows}
    before = len(rows)
    for folder, info in clips.items():
        video, poses, depth = ((folder / name).relative_to(root).as_posix() for name in (RGB, POSES, DEPTH_VIDEO))
        if video not in listed:
            cells = [video, info.caption, "", poses, depth, str(size[1]), str(size[0])]
            rows.append({columns[name]: cell for name, cell in zip(_COLUMN_NAMES.split(), cells, strict=True)})
    if len(rows) > before:
        with atomic(root / TABLE) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            table = csv.DictWriter(file, list(columns.values()))
            table.writeheader()
            table.writerows({name: as_cell(cell) for name, cell in row.items()} for row in rows)


def draw_plan(routes: Routes | None, path: CameraPath) -> np.ndarray:
    """Draw the floor from above, with the path running from blue to red and ticks where the camera looks."""
    trail = path.camera_to_world[:, :3:2, 3]
    if routes:
        floor = routes.floor
        scale = _SIDE / (max(floor.blocked.shape) * floor.cell)
        across = (np.arange(_SIDE) + 0.5 - _SIDE / 2) / scale
        states = 1 + routes.reachable.astype(np.uint8) - floor.blocked
        rows, columns = floor.cells(np.column_stack([across, -across]))
        plan = np.array([_BLOCKED, _OUT_OF_REACH, _REACHABLE], np.uint8).take(states[rows][:, columns], axis=0)
    else:
        trail = trail - (trail.min(axis=0) + trail.max(axis=0)) / 2
        scale, plan = 0.45 * _SIDE / max(np.abs(trail).max(), 1), np.full((_SIDE, _SIDE, 3), _REACHABLE, np.uint8)
    points = trail * (scale, -scale) + _SIDE / 2
    tips = points + path.camera_to_world[:, :3:2, 2] * (10, -10)
    for frame, colour in enumerate(np.linspace(_FIRST, _LAST, len(path) - 1).tolist()):
        line = [points[frame], points[frame + 1]] if frame % 12 else [tips[frame], points[frame], points[frame + 1]]
        cv2.polylines(plan, [(np.array(line) * 16).astype(np.int32)], False, colour, 1, cv2.LINE_AA, shift=4)
    return plan


def _labelled(plan: np.ndarray, info: ClipInfo) -> np.ndarray:
    framed = cv2.copyMakeBorder(plan, 22, 4, 4, 4, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    label = f"{info.number}: {info.revisit_rate:.0%} revisits"
    label += "" if info.coverage is None else f", {info.coverage:.0%} covered"
    return cv2.putText(framed, label, (4, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _BLOCKED, 1, cv2.LINE_AA)
