"""The user's clip or folder of photos on disk, trimmed and paired with its poses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..camera.footage import pair
from ..errors import InputError
from ..limits import MAX_FRAMES
from ..media.files import named_subfolder, names_depth, numbered_files
from ..media.filters import Size
from ..media.images import as_image, size_of
from ..media.photos import open_photo
from ..media.playback import Box, Player
from ..media.video import CLIP_SUFFIXES, image_files
from ..store.sources import Source, SourceFile
from .staged_footage import OnProgress

_PICTURE_FOLDERS = ("images", "rgb", "color", "colour", "frames")
_GRAY = 2
"""Levels by which the channels of a gray picture may differ on average, after a video codec."""


@dataclass(frozen=True)
class FootageFiles:
    """A video or a folder of photos. Iterating gives the frames that are used; photos come with their EXIF data."""

    source: Path
    video: Player | None
    """None for a folder."""
    trimmed: Sequence[int]
    """The numbers of the source's frames that lie within the range that the user chose."""
    frames: Sequence[int]
    """Those of them that are used: all, or with a camera file those that have a pose."""
    path: CameraPath | None
    crop: Box | None = None

    @classmethod
    def open(
        cls, source: Path, path: CameraPath | None = None, frames: Sequence[int] | None = None, crop: Box | None = None
    ) -> "FootageFiles":
        """Open footage, trimmed to `frames`. The `path` may cover those frames or the whole of it."""
        source = footage_in(source)
        video, files = (None, image_files(source)) if source.is_dir() else (Player(source, crop), [])
        whole = range(len(video or files))
        used = trimmed = whole if frames is None else frames
        if not trimmed or trimmed[-1] not in whole:
            raise InputError(f"The frames of {source.name} are 0 to {whole[-1]}, so that range lies outside it.")
        if len(trimmed) > MAX_FRAMES:
            raise InputError(f"{source} has {len(trimmed):,} frames, and a world holds at most {MAX_FRAMES:,}.")
        if path is not None:
            covered = trimmed if len(path) == len(trimmed) else whole
            named = [files[frame] for frame in covered] if files else ()
            kept, path = pair(path, len(covered), named, float(video.rate) if video else None)
            if not (inside := np.isin(posed := np.take(covered, kept), trimmed)).any():
                raise InputError("The camera file has no pose for any frame of that range.")
            used, path = posed[inside].tolist(), path if inside.all() else path[np.flatnonzero(inside)]
        footage = cls(source, video, trimmed, used, path, crop)
        if names_depth(files[0] if files else source) and np.ptp(footage.first, axis=2).mean() < _GRAY:
            raise InputError(f"{source.name} holds depth, not footage. Give it as the depth of the clip that it is of.")
        return footage

    @cached_property
    def first(self) -> np.ndarray:
        return as_image(next(iter(self)))

    @property
    def fps(self) -> float | None:
        """Frames a second. A folder has no rate, unless its camera file does."""
        return float(self.video.rate) if self.video else self.path.notes.fps if self.path else None

    @cached_property
    def files(self) -> list[Path]:
        """The files that a world keeps: the whole video, or the photos that are used."""
        return [self.source] if self.video else list(map(image_files(self.source).__getitem__, self.frames))

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Any]:
        return map(self.video.picture, self.frames) if self.video else map(open_photo, self.files)

    def matching(self, count: int, name: str) -> Sequence[int]:
        """Of `count` depth maps or masks, return the numbers of those that go with the frames that are used.

        They may cover just those frames, the chosen range, or the whole footage.
        """
        whole = len(self.video or image_files(self.source))
        if count not in (len(self), len(self.trimmed), whole):
            raise InputError(f"There are {count} {name} for the {len(self.trimmed)} frames. Give one for each.")
        if count == len(self):
            return range(count)
        return self.frames if count == whole else np.searchsorted(self.trimmed, self.frames).tolist()

    @cached_property
    def bytes(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def kept(self, crop: Box | None, scratch: Path | None, on_progress: OnProgress) -> Source:
        """Copy the files for a world to keep. The `crop` lies within this footage's own."""
        copied = 0

        def on_bytes(count: int) -> None:
            nonlocal copied
            on_progress("Copying megabytes", (copied := copied + count) >> 20, (self.bytes >> 20) + 1)

        size: Size = crop[2:] if crop else size_of(self.first)
        if crop and self.crop:
            crop = (crop[0] + self.crop[0], crop[1] + self.crop[1], *size)
        copies = tuple(SourceFile.copy_of(file, scratch, on_bytes) for file in self.files)
        return Source(copies, tuple(self.frames if self.video else range(len(self))), size, crop or self.crop)


def footage_in(source: Path) -> Path:
    """Return the footage that a path stands for. A dataset's folder stands for its pictures, or for its only video."""
    if not source.is_dir() or sum(not names_depth(file) for file in image_files(source, may_be_none=True)) > 1:
        return source
    clips = [file for file in numbered_files(source, CLIP_SUFFIXES) if not names_depth(file)]
    return named_subfolder(source, _PICTURE_FOLDERS) or (clips[0] if len(clips) == 1 else source)
