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
from .clip import DEPTH_VIDEO, INFO, METRIC_DEPTH, POSES, TABLE, Clip, ClipInfo, read_depths

Row = dict[str, str]
"""A clip's cells by column. Its `poses` are a camera file, or SpatialVID's folder of annotations."""
_COLUMNS = {"video path": "video", "caption": "prompt", "annotation path": "poses"}
"""This maps the names of SpatialVID's table columns to UE-Mem's."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Catalogue:
    clips: list[Clip]
    bad: dict[str, str]
    """Why each clip that was left out can't be used."""


def find_clips(source: str | Path, depth_kind: str = "auto", mirror_vertical: bool = False) -> Catalogue:
    """Open the clips of a dataset's folder or CSV. `mirror_vertical` reads UE-Mem as the released weights saw it."""
    root, rows = _list_rows(Path(source))

    def clip_or_reason(row: Row) -> Clip | str:
        try:
            return _open(root, row, depth_kind, mirror_vertical)
        except (InputError, OSError) as error:
            return str(error)

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(clip_or_reason, rows.values()))
    clips = [result for result in results if isinstance(result, Clip)]
    names = (slashed(row.get("video", "")) or f"line {line}" for line, row in rows.items())
    bad = {name: result for name, result in zip(names, results, strict=True) if isinstance(result, str)}
    for name, reason in bad.items():
        log.warning("Bad clip %s: %s", name, reason)
    if not clips:
        raise InputError(f"{source} has no usable clip among {len(rows)}. {next(iter(bad.values()), '')}".strip())
    if bad:
        log.warning("%d of %d clips are bad and left out.", len(rows) - len(clips), len(rows))
    return Catalogue(clips, bad)


def _list_rows(source: Path) -> tuple[Path, dict[int, Row]]:
    """Find the folder that a dataset's paths start from, and its table's rows by line.

    That folder is the table's own, or for SpatialVID one up to two levels above. SpatialVID without a table gets a row
    for every clip with a video or with annotations, so that one which lacks the other is counted.
    """
    if not source.exists():
        raise InputError(f"The dataset {source} does not exist.")
    named = [file for file in (source, source / TABLE) if file.is_file()]
    if len(tables := named or sorted(source.glob("[!.]*.[cC][sS][vV]"))) > 1:
        raise InputError(f"{source} has several tables. Name one: {', '.join(table.name for table in tables)}.")
    if tables:
        rows, folders = read_rows(tables[0], {"video", "poses"}, _COLUMNS), tables[0].absolute().parents[:3]
        videos = [slashed(row.get("video", "")) for row in rows.values()]
        return next((one for one in folders if any((one / video).is_file() for video in videos)), folders[0]), rows
    if not ((source / "videos").is_dir() and (source / "annotations").is_dir()):
        raise InputError(f"{source} has neither a CSV of clips nor SpatialVID's videos and annotations folders.")
    names = {f"{file.parent.name}/{file.stem}" for file in source.glob("videos/*/[!.]*.mp4")}
    names |= {f"{path.parent.name}/{path.name}" for path in source.glob("annotations/*/[!.]*") if path.is_dir()}
    found = ({"video": f"videos/{name}.mp4", "poses": f"annotations/{name}"} for name in sorted(names))
    return source, dict(enumerate(found))


def _open(root: Path, row: Row, depth_kind: str, mirror_vertical: bool) -> Clip:
    video, poses, depth = (root / slashed(row[name]) if row.get(name) else None for name in ("video", "poses", "depth"))
    if video is None or poses is None:
        raise InputError(f"Its row names no {'video' if video is None else 'poses'}.")
    poses = poses / "poses.npy" if poses.is_dir() else poses
    folder, length = poses.parent, count_frames(video)
    metric = folder / METRIC_DEPTH if (folder / INFO).is_file() else None
    maps = _depth_maps(depth, poses, depth_kind) if depth and not metric else None
    # Depth in metres needs the true poses. UE-Mem has none.
    path = CameraPath.load(poses, mirror_vertical=mirror_vertical and not metric and maps is None)
    size = size_of(next(read_frames(video, [0])))
    path = path.for_picture(size)
    posed = _annotated(folder, len(path), length) if poses.suffix == ".npy" else np.arange(min(len(path), length))
    if len(posed) < 2:
        raise InputError("It has fewer than two frames with a pose.")
    if depth and (depth_length := count_frames(depth) if maps is None else len(maps)) <= posed[-1]:
        raise InputError(f"{depth} has {depth_length} frames, and the clip needs {posed[-1] + 1}.")
    lenses = (path if path.has_lens else path.fitted(size[0] / size[1])).intrinsics
    if metric:
        info = ClipInfo.read(folder / INFO)
        if not info.frames == length == len(path):
            raise InputError(f"It was recorded with {info.frames} frames, but has {length}, and {len(path)} poses.")
        if size_of(next(read_depths(metric, posed[-1:]))) != size:
            raise InputError(f"{metric} and {video.name} differ in size.")
        lenses = np.array(info.intrinsics)
    path = CameraPath(path.camera_to_world, lenses)[: len(posed)]
    caption, gray = row.get("prompt") or ("" if metric else _caption(folder)), depth if maps is None else None
    return Clip(slashed(row["video"]), caption, path, size, video, posed, gray, metric, maps)


def _depth_maps(depth: Path, poses: Path, kind: str) -> DepthMaps | None:
    """Open a clip's depth files. Gray pictures in which near is white, as UE-Mem's are, give None."""
    if kind == "auto" and (depth.name, poses.name) == (DEPTH_VIDEO, POSES):
        return None
    maps = DepthMaps.open(depth, kind, guess=False)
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
            f"{file} lists {len(numbers)} frames. It must list {poses} in rising order, one for each pose."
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
