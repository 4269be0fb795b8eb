"""A dataset from users' own clips and worlds. A clip becomes a world, which measures its poses, lens and depth."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...camera import CameraPath
from ...camera.lens import lens_for
from ...depth.predictor import DepthPredictor
from ...errors import InputError
from ...limits import MAX_FRAMES
from ...media.depth_maps import DepthMaps
from ...media.filters import Size, nearest
from ...media.images import resize, size_of
from ...media.text import write_text
from ...media.video import count_frames, frame_rate, read_frames
from ...store.timeline import video_frames
from ...strides import WAN_FPS
from ...world import World
from ...world.creation import PIXELS, snapped_size
from ..clips.layout import INFO
from .dataset import captioner_for, claimed, finished_clips
from .recording import write_clip
from .report import DatasetReport, write_report
from .settings import DatasetSettings
from .sources import Recording

log = logging.getLogger(__name__)

LEAST_FRAMES = 25
"""The shortest clip that is taken, which is the shortest sample of the presets for real models."""
_SAME_LENS = 1e-3
"""Intrinsics that change by more than this between two frames mark a zoom, which ends a clip."""


def import_footage(
    root: Path,
    settings: DatasetSettings,
    recordings: Sequence[Recording],
    load_predictor: Callable[[], DepthPredictor | None],
) -> DatasetReport:
    """Add the recordings that the dataset in `root` lacks. One that can't be used is named and left out."""
    with claimed(root, settings) as scratch:
        before, faults = len(finished_clips(root)), dict[Recording, str]()

        def attempt(work: Callable[[Recording], object], recording: Recording) -> bool:
            try:
                work(recording)
            except InputError as error:
                faults[recording] = f"{recording.path.name}: {error}"
                log.warning("Left out %s", faults[recording])
            return recording not in faults

        sound = [one for one in recordings if attempt(lambda one: _checked(one, settings), one)]
        missing = {one.key: one for one in sound if not any(root.glob(f"*{one.key}"))}.values()
        predictor = load_predictor() if any(not (one.depth or one.is_world) for one in missing) else None
        caption = cache(lambda: captioner_for(settings))
        for recording in tqdm(missing, unit="clip", disable=None):
            attempt(
                lambda one: _add(root, one, _world(one, settings, predictor, scratch), settings, caption, scratch),
                recording,
            )
        if not (clips := finished_clips(root)):
            raise InputError(f"None of the {len(recordings)} clips can be used. {next(iter(faults.values()))}")
        if silent := sum(not info.caption for info in clips.values()):
            log.warning("%d clips have no caption. Give --caption or --caption-model, or edit the table.", silent)
        return write_report(root, clips, len(clips) - before, settings.size, len(faults))


def _checked(recording: Recording, settings: DatasetSettings) -> tuple[range, DepthMaps | None]:
    """Check a recording, and give the frames to take from it, at about Wan's rate, with their depth."""
    if recording.is_world:
        return range(0), None
    count = count_frames(recording.path)
    frames = range(0, count, max(1, round((frame_rate(recording.path) or WAN_FPS) / WAN_FPS)))
    if not LEAST_FRAMES <= len(frames) <= MAX_FRAMES:
        raise InputError(f"It gives {len(frames):,} frames, and a clip needs {LEAST_FRAMES} to {MAX_FRAMES:,}.")
    maps = DepthMaps.open(recording.depth, settings.depth_kind, guess=False) if recording.depth else None
    if maps is not None and len(maps) != count:
        raise InputError(f"{recording.depth} has {len(maps)} depth maps, but there are {count} frames.")
    if maps is None and settings.depth_model == "none":
        raise InputError("It has no depth beside it, and --depth-model is none.")
    return frames, maps


def _world(recording: Recording, settings: DatasetSettings, predictor: DepthPredictor | None, scratch: Path) -> World:
    if recording.is_world:
        return World.load(recording.path, scratch)
    frames, maps = _checked(recording, settings)
    own = size_of(next(read_frames(recording.path, [0])))
    most = max(PIXELS, settings.size[0] * settings.size[1])
    return World.from_footage(
        read_frames(recording.path, frames),
        None if maps is None else maps.read(frames),
        predictor=predictor if maps is None else None,
        intrinsics=lens_for(settings.fov, own) if settings.fov else None,
        size=snapped_size(own, most) if own[0] * own[1] > most else None,
        scratch=scratch,
    )


def _add(
    root: Path,
    recording: Recording,
    world: World,
    settings: DatasetSettings,
    captioner: Callable[[], Callable[..., str] | None],
    scratch: Path,
) -> None:
    """Write a recording's shots into the dataset as clips, which all appear at once."""
    if not (shots := unbroken_shots(world)):
        raise InputError(
            f"It has no {LEAST_FRAMES} frames in a row that have depth and a measured pose, with no edit, cut, zoom "
            "or preview among them."
        )
    name, first = recording.name, len(finished_clips(root))
    for number, shot in enumerate(shots):
        folder, crop = scratch / name / f"part{number:03d}", _Crop(world.size, settings.size)
        folder.mkdir(parents=True)
        path = CameraPath(world.path.camera_to_world[shot], crop.lens(world.path.intrinsics[shot[0]]))
        caption = recording.caption or settings.caption or world.rewind(shot[-1] + 1).prompt
        if not caption and (describe := captioner()):
            caption = describe(world.frame(shot[0]))
        info = write_clip(folder, crop.pictures(world, shot), path, settings.crf, first + number, caption)
        write_text(folder / INFO, info.model_dump_json(indent=1))
    (scratch / name).rename(root / name)


def unbroken_shots(world: World) -> list[range]:
    """Find the runs of frames that show one unchanged place through one lens, from poses that are known."""
    index, in_video = world.memory.index, np.isin(np.arange(len(world)), video_frames(world.memory.records))
    edits = [
        frame for one in world.edits if one.scope != "none" for frame in range(one.frame, one.frame + one.fade + 1)
    ]
    zooms = 1 + np.flatnonzero(np.abs(np.diff(index.path.intrinsics, axis=0)).max(axis=1, initial=0) > _SAME_LENS)
    unfit = np.flatnonzero(~(in_video & index.original & index.measured & index.inverse_depth.any(axis=(1, 2))))
    joins = np.unique([0, *world.memory.cuts, *edits, *zooms, *unfit, *(unfit + 1), len(world)]).astype(int).tolist()
    return [range(start, end) for start, end in pairwise(joins) if end - start >= LEAST_FRAMES]


class _Crop:
    """Cuts the middle out of a frame in the dataset's shape, since training would stretch any other.

    It never enlarges.
    """

    def __init__(self, whole: Size, wanted: Size) -> None:
        scale = min(whole[0] / wanted[0], whole[1] / wanted[1])
        self._whole, self._kept = np.array(whole), np.rint(scale * np.array(wanted)).astype(int) // 2 * 2
        self._corner = (self._whole - self._kept) // 2
        self._size: Size = wanted if scale >= 1 else tuple(self._kept.tolist())

    def lens(self, intrinsics: np.ndarray) -> np.ndarray:
        return (intrinsics * np.tile(self._whole, 2) - (0, 0, *self._corner)) / np.tile(self._kept, 2)

    def pictures(self, world: World, frames: range) -> Iterator[tuple[np.ndarray, ...]]:
        (left, top), (right, bottom) = self._corner, self._corner + self._kept
        for frame in frames:
            whole = world.frame(frame), world.memory.depth(frame), world.moving(frame).view(np.uint8)
            image, depth, moving = (one[top:bottom, left:right] for one in whole)
            yield resize(image, self._size), nearest(depth, self._size), nearest(moving, self._size) > 0
