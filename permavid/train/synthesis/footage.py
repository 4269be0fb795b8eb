"""A dataset from users' own clips and worlds. A clip becomes a world, which measures its poses, lens and depth."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ...camera import CameraPath
from ...camera.lens import lens_for
from ...depth.predictor import DepthPredictor
from ...errors import InputError
from ...hub import fingerprint
from ...identity import digest
from ...limits import MAX_FRAMES
from ...media.depth_maps import DEPTH_SUFFIXES, DepthMaps, depth_files
from ...media.files import natural_key, numbered_files
from ...media.filters import Size, nearest
from ...media.framing import Framing
from ...media.images import IMAGE_SUFFIXES, resize, size_of
from ...media.text import read_text, write_text
from ...media.video import CLIP_SUFFIXES, count_frames, frame_rate, read_frames
from ...store.manifest import MANIFEST
from ...store.timeline import video_frames
from ...strides import WAN_FPS
from ...world import World
from ...world.creation import PIXELS, snapped_size
from ..clips.clip import INFO
from .dataset import claimed, finished_clips, write_report
from .recording import Shots, write_clip
from .settings import DatasetSettings

Captioner = Callable[[np.ndarray], str]

log = logging.getLogger(__name__)

LEAST_FRAMES = 25
"""The shortest clip that is taken, which is the shortest sample of the presets for real models."""
_SAME_LENS = 1e-3
"""Intrinsics that change by more than this between two frames mark a zoom, which ends a clip."""
_DEPTH = re.compile(r"(?:(.+)[._ -])?depths?", re.IGNORECASE)
"""The name of a depth file or folder, with the name of its clip if it gives one."""


@dataclass(frozen=True)
class Recording:
    """A video, a folder of frames, or a saved world."""

    path: Path
    depth: Path | None = None

    @property
    def caption(self) -> str:
        file = self.path.with_name(f"{_stem(self.path)}.txt")
        return " ".join(read_text(file).split()) if file.is_file() else ""

    @property
    def key(self) -> str:
        """A digest of the recording's content, which doesn't depend on what its files are called."""
        if _is_world(self.path):
            return fingerprint(self.path / MANIFEST)[:8]
        files = numbered_files(self.path, IMAGE_SUFFIXES) if self.path.is_dir() else [self.path]
        return digest(repr([*map(fingerprint, files + (depth_files(self.depth) if self.depth else []))]).encode())[:8]

    @property
    def name(self) -> str:
        """A name for the recording that is safe in a path and in a table."""
        return "-".join([*re.findall(r"\w+", _stem(self.path)[:60]), self.key])


def find_recordings(source: Path, depth: Path | None = None, skipped: Path | None = None) -> list[Recording]:
    """Find the recordings in and under `source`, but not under `skipped`. A given `depth` belongs to the only one."""
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    found = _under(source.resolve(), skipped and skipped.resolve())
    if not found:
        raise InputError(f"{source} holds no video ({', '.join(CLIP_SUFFIXES)}), folder of frames or saved world.")
    if depth and (len(found) > 1 or _is_world(found[0])):
        raise InputError("--depth is for a single clip. Put each clip's depth beside it, named like walk_depth.")
    return [Recording(path, depth or _depth_of(path)) for path in found]


def _under(path: Path, skipped: Path | None) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() in CLIP_SUFFIXES else []
    if _is_world(path):
        return [path]
    entries = (entry for entry in _entries(path) if entry != skipped and not _is_depth(entry))
    inner = [one for entry in entries for one in _under(entry, skipped)]
    return inner or ([path] if len(numbered_files(path, IMAGE_SUFFIXES)) > 1 else [])


def _depth_of(clip: Path) -> Path | None:
    """Find a clip's depth.

    For `walk.mp4` that is `walk_depth`, else `depth/walk`, else `depth` if it is the only clip.
    """
    if _is_world(clip):
        return None
    beside, name = _entries(clip.parent), _stem(clip).lower()
    owners = {one: (match[1] or "").lower() for one in beside if (match := _is_depth(one))}
    shared = [one for one, owner in owners.items() if not owner]
    own = [one for one, owner in owners.items() if owner == name]
    own += [one for folder in shared if folder.is_dir() for one in _entries(folder) if _stem(one).lower() == name]
    if not own and shared and _under(clip.parent, None) == [clip]:
        return shared[0]
    return next(iter(own), None)


def _is_depth(path: Path) -> re.Match[str] | None:
    suits = path.is_dir() or path.suffix.lower() in (*CLIP_SUFFIXES, *DEPTH_SUFFIXES)
    return _DEPTH.fullmatch(_stem(path)) if suits else None


def _is_world(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*"), key=lambda path: natural_key(path.name))


def _stem(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def import_footage(
    root: Path,
    settings: DatasetSettings,
    recordings: Sequence[Recording],
    load_predictor: Callable[[], DepthPredictor | None],
    captioner: Captioner | None = None,
) -> dict[str, Any]:
    """Add the recordings that the dataset in `root` lacks. One that can't be used is named and left out."""
    faults: list[str] = []

    @contextmanager
    def left_out_on_error(recording: Recording) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            faults.append(f"{recording.path.name}: {error}")
            log.warning("Left out %s", faults[-1])

    with claimed(root, settings) as scratch:
        before, missing = len(finished_clips(root)), dict[str, Recording]()
        for recording in recordings:
            with left_out_on_error(recording):
                _checked(recording, settings)
                if not any(root.glob(f"*{(key := recording.key)}")):
                    missing[key] = recording
        predictor = None if all(one.depth or _is_world(one.path) for one in missing.values()) else load_predictor()
        for recording in tqdm(missing.values(), unit="clip", disable=None):
            with left_out_on_error(recording):
                world, draft = _world(recording, settings, predictor, scratch), scratch / recording.name
                _write_shots(draft, world, recording.caption, settings, captioner, len(finished_clips(root)))
                draft.rename(root / draft.name)
        if not (clips := finished_clips(root)):
            raise InputError(f"None of the {len(recordings)} clips can be used. {faults[0]}")
        if silent := sum(not info.caption for info in clips.values()):
            log.warning("%d clips have no caption. Give --caption or --caption-model, or edit the table.", silent)
        return write_report(root, clips, len(clips) - before, settings.size, len(faults))


def _checked(recording: Recording, settings: DatasetSettings) -> tuple[range, DepthMaps | None]:
    """Check a recording, and give the frames to take from it, at about Wan's rate, with their depth."""
    if _is_world(recording.path):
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
    if _is_world(recording.path):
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


def _write_shots(
    root: Path, world: World, caption: str, settings: DatasetSettings, captioner: Captioner | None, first: int
) -> None:
    """Write each of a world's shots as a clip, numbered from `first` on.

    The middle is cut out in the dataset's shape, since training would stretch any other. It is never enlarged.
    """
    if not (shots := unbroken_shots(world)):
        raise InputError(
            f"It has no {LEAST_FRAMES} frames in a row that have depth and a measured pose, with no edit, cut, zoom "
            "or preview among them."
        )
    framing = Framing.filling(world.size, settings.size)
    for number, shot in enumerate(shots):
        (folder := root / f"part{number:03d}").mkdir(parents=True)
        path = CameraPath(world.path.camera_to_world[shot], framing.lens(world.path.intrinsics[shot[0]]))
        text = caption or settings.caption or world.rewind(shot[-1] + 1).prompt
        if not text and captioner:
            text = captioner(world.frame(shot[0]))
        pictures = _pictures(world, shot, framing, min(settings.size, framing.size))
        info = write_clip(folder, pictures, path, settings.crf, first + number, text)
        write_text(folder / INFO, info.model_dump_json(indent=1))


def _pictures(world: World, frames: range, framing: Framing, size: Size) -> Shots:
    for frame in frames:
        image, depth, moving = map(framing.cut, (world.frame(frame), world.memory.depth(frame), world.moving(frame)))
        yield resize(image, size), nearest(depth, size), nearest(moving.view(np.uint8), size) > 0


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
