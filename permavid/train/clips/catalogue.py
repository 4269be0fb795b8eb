"""Opening a dataset from a CSV or from SpatialVID's folders. Every clip is checked, and a bad one is named."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...camera import CameraPath
from ...errors import InputError
from ...media.depth_maps import DepthMaps
from ...media.images import size_of
from ...media.text import read_rows, read_text, slashed
from ...media.video import count_frames, read_frames
from .clip import Clip
from .layout import DEPTH_VIDEO, INFO, METRIC_DEPTH, POSES, TABLE, ClipInfo, read_depths

_COLUMNS = {"video path": "video", "caption": "prompt", "annotation path": "poses"}
"""This maps the names of SpatialVID's table columns to UE-Mem's."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    name: str
    video: Path | None
    poses: Path | None
    """The poses are in a camera file, or SpatialVID's folder of annotations."""
    depth: Path | None = None
    prompt: str = ""


def list_entries(source: Path) -> list[Entry]:
    if source.is_file():
        return _from_table(source)
    if not source.is_dir():
        raise InputError(f"The dataset {source} does not exist.")
    tables = [source / TABLE] if (source / TABLE).is_file() else sorted(source.glob("[!.]*.[cC][sS][vV]"))
    if len(tables) > 1:
        raise InputError(f"{source} has several tables. Name one: {', '.join(table.name for table in tables)}.")
    if tables:
        return _from_table(tables[0])
    if (source / "videos").is_dir() and (source / "annotations").is_dir():
        return _from_spatialvid(source)
    raise InputError(f"{source} has neither a CSV of clips nor SpatialVID's videos and annotations folders.")


def _from_spatialvid(root: Path) -> list[Entry]:
    """List every clip with a video or with annotations, so that one which lacks the other is counted."""
    names = {f"{file.parent.name}/{file.stem}" for file in root.glob("videos/*/[!.]*.mp4")}
    names |= {f"{path.parent.name}/{path.name}" for path in root.glob("annotations/*/[!.]*") if path.is_dir()}
    return [
        Entry(f"videos/{name}.mp4", root / f"videos/{name}.mp4", root / "annotations" / name) for name in sorted(names)
    ]


def _from_table(file: Path) -> list[Entry]:
    rows = read_rows(file, {"video", "poses"}, _COLUMNS)
    root = _root(file, [slashed(row.get("video", "")) for row in rows.values()])

    def locate(cell: str | None) -> Path | None:
        return root / slashed(cell) if cell else None

    return [
        Entry(
            slashed(row.get("video", "")) or f"line {line}",
            locate(row.get("video")),
            locate(row.get("poses")),
            locate(row.get("depth")),
            row.get("prompt", ""),
        )
        for line, row in rows.items()
    ]


def _root(table: Path, videos: list[str]) -> Path:
    """Find the folder that a table's paths start from.

    That is its own, or for SpatialVID one up to two levels above.
    """
    folders = table.absolute().parents[:3]
    return next((folder for folder in folders if any((folder / video).is_file() for video in videos)), folders[0])


@dataclass(frozen=True)
class Catalogue:
    clips: list[Clip]
    bad: dict[str, str]
    """Why each clip that was left out can't be used."""


def find_clips(source: str | Path, depth_kind: str = "auto", mirror_vertical: bool = False) -> Catalogue:
    """Open the clips of a dataset's folder or CSV. `mirror_vertical` reads UE-Mem as the released weights saw it."""
    entries = list_entries(Path(source))
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda entry: _clip_or_reason(entry, depth_kind, mirror_vertical), entries))
    clips = [result for result in results if isinstance(result, Clip)]
    bad = {entry.name: result for entry, result in zip(entries, results, strict=True) if isinstance(result, str)}
    for name, reason in bad.items():
        log.warning("Bad clip %s: %s", name, reason)
    if not clips:
        raise InputError(f"{source} has no usable clip among {len(entries)}. {next(iter(bad.values()), '')}".strip())
    if bad:
        log.warning("%d of %d clips are bad and left out.", len(entries) - len(clips), len(entries))
    return Catalogue(clips, bad)


def _clip_or_reason(entry: Entry, depth_kind: str, mirror_vertical: bool) -> Clip | str:
    try:
        return _open(entry, depth_kind, mirror_vertical)
    except (InputError, OSError) as error:
        return str(error)


def _open(entry: Entry, depth_kind: str, mirror_vertical: bool) -> Clip:
    if entry.video is None or entry.poses is None:
        raise InputError(f"Its row names no {'video' if entry.video is None else 'poses'}.")
    poses = entry.poses / "poses.npy" if entry.poses.is_dir() else entry.poses
    folder, length = poses.parent, count_frames(entry.video)
    metric = folder / METRIC_DEPTH if (folder / INFO).is_file() else None
    maps = None if metric else _depth_maps(entry, depth_kind)
    # Depth in metres needs the true poses. UE-Mem has none.
    path = CameraPath.load(poses, mirror_vertical=mirror_vertical and not metric and maps is None)
    size = size_of(next(read_frames(entry.video, [0])))
    path = path.for_picture(size)
    posed = _annotated(folder, len(path), length) if poses.suffix == ".npy" else np.arange(min(len(path), length))
    if len(posed) < 2:
        raise InputError("It has fewer than two frames with a pose.")
    if entry.depth and (depth_length := count_frames(entry.depth) if maps is None else len(maps)) <= posed[-1]:
        raise InputError(f"{entry.depth} has {depth_length} frames, and the clip needs {posed[-1] + 1}.")
    lenses = (path if path.has_lens else path.fitted(size[0] / size[1])).intrinsics
    if metric:
        info = ClipInfo.read(folder / INFO)
        if not info.frames == length == len(path):
            raise InputError(f"It was recorded with {info.frames} frames, but has {length}, and {len(path)} poses.")
        if size_of(next(read_depths(metric, posed[-1:]))) != size:
            raise InputError(f"{metric} and {entry.video.name} differ in size.")
        lenses = np.array(info.intrinsics)
    path = CameraPath(path.camera_to_world, lenses)[: len(posed)]
    caption, gray = entry.prompt or ("" if metric else _caption(folder)), entry.depth if maps is None else None
    return Clip(entry.name, caption, path, size, entry.video, posed, gray, metric, maps)


def _depth_maps(entry: Entry, kind: str) -> DepthMaps | None:
    """Open a clip's depth files. Gray pictures in which near is white, as UE-Mem's are, give None, as does no depth."""
    if entry.depth is None or entry.poses is None:
        return None
    if kind == "auto" and (entry.depth.name, entry.poses.name) == (DEPTH_VIDEO, POSES):
        return None
    maps = DepthMaps.open(entry.depth, kind, guess=False)
    return None if maps.picture else maps


def _annotated(folder: Path, poses: int, frames: int) -> np.ndarray:
    """Find the video's frame number for each pose.

    SpatialVID has poses for about five frames a second. `indexes.txt` pairs each with its frame.
    """
    file = folder / "indexes.txt"
    if not file.is_file():
        if poses != frames:
            raise InputError(f"It has {poses} poses for {frames} frames, and no {file.name} to pair them.")
        return np.arange(poses)
    rows = [line.split() for line in read_text(file).splitlines()]
    numbers = np.array([int(row[1]) for row in rows if len(row) == 2 and all(map(str.isdecimal, row))])
    if len(numbers) != poses or (np.diff(numbers) <= 0).any():
        raise InputError(
            f"{file} must list {poses} frames in rising order, one for each pose. It lists {len(numbers)}."
        )
    if numbers[-1] >= frames:
        if poses == frames:  # The video was already cut down to its annotated frames.
            return np.arange(poses)
        raise InputError(f"{file} names frame {numbers[-1]}, and the video has {frames} frames.")
    return numbers


def _caption(folder: Path) -> str:
    """Read SpatialVID's description of a clip whose table gives no caption."""
    file = folder / "caption.json"
    if not file.is_file():
        raise InputError(f"It has no prompt in the table, and no {file.name}.")
    try:
        return str(json.loads(read_text(file))["SceneDescription"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is not JSON with a SceneDescription.") from None
