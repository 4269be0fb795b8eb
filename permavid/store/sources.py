"""The user's own clip or photos, which a world keeps so that it can deliver at their size and with their sound."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from ..media.filters import Size
from ..media.framing import Framing
from ..media.images import IMAGE_SUFFIXES, as_image, size_of
from ..media.photos import deep_colour, open_photo
from ..media.playback import Box, Player
from ..media.video import CLIP_SUFFIXES
from .segment import StoredFile


class SourceFile(StoredFile):
    """A copy of one of the user's files, byte for byte."""

    subfolder = "sources"

    def __init__(self, file: Path, digest: str | None = None) -> None:
        super().__init__(file, digest)
        self._players: dict[Box | None, Player] = {}

    @classmethod
    def copy_of(cls, file: Path, folder: Path | None, on_bytes: Callable[[int], object] = int) -> SourceFile:
        """Copy a file, and report each block's length. A link would change when the user writes the file again."""
        suffix = file.suffix.lower()
        copy = cls.new(folder, suffix if suffix in (*IMAGE_SUFFIXES, *CLIP_SUFFIXES) else ".bin")
        digest = hashlib.sha256()
        with file.open("rb") as original, copy.file.open("wb") as target:
            while block := original.read(2**24):
                digest.update(block)
                on_bytes(target.write(block))
        copy.digest = digest.hexdigest()
        return copy

    @classmethod
    def of_image(cls, image: np.ndarray, folder: Path | None) -> SourceFile:
        """Keep a picture that came without a file, as a PNG."""
        return cls.of_bytes(folder, cv2.imencode(".png", image[..., ::-1])[1].tobytes(), ".png")

    def player(self, crop: Box | None) -> Player:
        """Return the open video. It stays open, so that reading frames in order is cheap."""
        if crop not in self._players:
            self._players[crop] = Player(self.file, crop)
            self._cleanup.callback(self._players[crop].close)
        return self._players[crop]


@dataclass(frozen=True)
class Source:
    """Which frames of the user's files a record's frames are. Each working frame shows the whole of its picture."""

    files: tuple[SourceFile, ...]
    """One video, or one image for each source frame."""
    frames: tuple[int, ...]
    """For each frame of the record, its number in the video or among the images."""
    size: Size
    """The size of the pictures as a player shows them, after the crop."""
    crop: Box | None = None
    """The part of each picture that the world uses, if that is not all of it."""

    def at(self, positions: Iterable[int]) -> Source:
        """Return the source of a record that is made of these frames of this one's."""
        return replace(self, frames=tuple(self.frames[position] for position in positions))

    @property
    def video(self) -> Player | None:
        """The open video, or None if the source is made of images."""
        return self.files[0].player(self.crop) if self.files[0].file.suffix not in IMAGE_SUFFIXES else None

    @property
    def deep(self) -> bool:
        """Whether the pictures have more than 8 bits. The first image of a sequence speaks for all."""
        return self.video.deep if self.video else self.picture(0, deep=True).dtype == np.uint16

    def picture(self, position: int, deep: bool = False) -> np.ndarray:
        """Return the record's frame at this position, at full size, as uint8 RGB. With `deep` it may be uint16."""
        number, video = self.frames[position], self.video
        if number >= len(video or self.files):
            raise InputError(f"The world is damaged: its source has no frame {number}.")
        picture = video.picture(number, deep) if video else _photo(self.files[number].file, self.crop, deep).copy()
        if size_of(picture) != self.size:
            raise InputError("The world is damaged: its source is not {}×{}.".format(*self.size))
        return picture


@lru_cache(1)
def _photo(file: Path, crop: Box | None, deep: bool) -> np.ndarray:
    """Decode a photo. The last one is kept, since every chunk of a shot asks for it again.

    With `deep`, a file of 16 bits gives them all, if they are the same picture: a colour profile or transparency is
    applied only in 8 bits.
    """
    picture = as_image(open_photo(file))
    if deep and (levels := deep_colour(file)) is not None and np.array_equal(levels >> 8, picture):
        picture = levels
    return Framing(size_of(picture), crop).cut(picture)
