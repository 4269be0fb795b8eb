"""Pixels on disk: one file for each chunk, written once and shared by every world that holds those frames.

The files of large footage are compact. There each frame is compressed alone, so that it can be read alone, and an array
is stored as three: `name` with no frames, which keeps its type and a frame's shape; `name.data`, the frames' bytes one
after another; and `name.ends`, where each frame's bytes end.
"""

from __future__ import annotations

import hashlib
import os
import tempfile
import weakref
import zlib
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
import safetensors.numpy
from safetensors import safe_open

from ..camera import CameraPath
from ..errors import InputError
from ..media.filters import Size
from ..media.images import size_of
from .thumbnails import THUMBNAILS, thumbnails

_DEPTH_RANGE = (1e-3, 6e4)
"""The metres that float16 can hold, along with their inverses."""
_COMPRESSED = ("rgb", "depth", "moving", "invented", "edited")
"""The arrays that are large enough to be compressed in a compact file."""
_JPEG_QUALITY = 90
"""About 42 dB. These pictures only serve memory, since delivery reads the source."""
_DEPTH_BITS_DROPPED = 2
"""Depth stays within 0.2%, which is finer than any sensor or network, and takes a third less room."""
_OFFSET = 128
"""Added to differences between rows, so that small negative ones leave the high byte at zero too."""
_File = TypeVar("_File", bound="StoredFile")


class StoredFile:
    """A file that never changes, and that a saved world names by its SHA-256."""

    alive: weakref.WeakValueDictionary[int, StoredFile] = weakref.WeakValueDictionary()
    """Every such file that this process may still read."""
    subfolder: str
    """Where a saved world keeps files of this kind."""

    def __init__(self, file: Path, digest: str | None = None) -> None:
        """Name a file. One without a `digest` is temporary, and is deleted with the last world that has it."""
        self.file, self._saved_as = file.resolve(), digest
        StoredFile.alive[id(self)] = self
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close)
        if self.temporary:
            self._cleanup.callback(self.file.unlink, missing_ok=True)

    @classmethod
    def new(cls: type[_File], folder: Path | None, suffix: str) -> _File:
        """Name a temporary file, still to be written, in `folder` or in the system's temporary folder."""
        folder = folder or Path(tempfile.gettempdir())
        folder.mkdir(parents=True, exist_ok=True)
        return cls(folder / f"permavid-{os.urandom(12).hex()}{suffix}")

    @classmethod
    def of_bytes(cls: type[_File], folder: Path | None, data: bytes, suffix: str = ".safetensors") -> _File:
        stored = cls.new(folder, suffix)
        stored.file.write_bytes(data)
        return stored

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, StoredFile) and self.digest == other.digest)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __deepcopy__(self, memo: object) -> StoredFile:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle a temporary file with its content, since it may be gone by the time that the pickle is read."""
        if self.temporary:
            return self.of_bytes, (None, self.file.read_bytes(), self.file.suffix)
        return type(self), (self.file, self._saved_as)

    @property
    def temporary(self) -> bool:
        return self._saved_as is None

    @cached_property
    def digest(self) -> str:
        return self._saved_as or self._hash()

    @property
    def saved_name(self) -> str:
        """The file's path inside a saved world's folder."""
        return f"{self.subfolder}/{self.digest}{self.file.suffix}"

    @property
    def intact(self) -> bool:
        return self._hash() == self.digest

    def _hash(self) -> str:
        digest = hashlib.sha256()
        with self.file.open("rb", buffering=0) as file:
            while block := file.read(2**20):
                digest.update(block)
        return digest.hexdigest()


class Segment(StoredFile):
    """A chunk file: safetensors with `rgb`, `depth`, `camera_to_world` and `intrinsics` of some consecutive frames."""

    subfolder = "chunks"

    @classmethod
    def write(
        cls, folder: Path | None, path: CameraPath, rgb: np.ndarray, depth: np.ndarray, **extra: np.ndarray
    ) -> Segment:
        """Write some frames and any `extra` arrays to a temporary file, in `folder` or in the system's."""
        return cls.of_arrays(folder, frame_arrays(path, rgb, depth) | extra)

    @classmethod
    def of_arrays(cls, folder: Path | None, arrays: dict[str, np.ndarray], compact: bool = False) -> Segment:
        """Write a temporary file. A `compact` one is a tenth the size, with slight losses that a source makes good."""
        return cls.of_bytes(folder, safetensors.numpy.save(_encoded(arrays, compact)))

    def with_arrays(self, arrays: dict[str, np.ndarray], folder: Path | None) -> Segment:
        """Write a copy in which these arrays are added or replaced. A compact file stays compact."""
        if not arrays:
            return self
        return self.of_arrays(folder, safetensors.numpy.load_file(self.file) | _encoded(arrays, self.compact))

    @property
    def compact(self) -> bool:
        return "rgb.ends" in self.names

    @cached_property
    def names(self) -> list[str]:
        """The names of the arrays in the file."""
        with safe_open(self.file, "np") as file:
            return list(file.keys())

    @cached_property
    def path(self) -> CameraPath:
        return CameraPath(self.read("camera_to_world"), self.read("intrinsics"))

    def __len__(self) -> int:
        return len(self.path)

    def thumbnails(self, size: Size) -> dict[str, np.ndarray]:
        """Return the frames' thumbnails. A file of format 1 holds none, so they are made from its frames."""
        if set(THUMBNAILS) <= set(self.names):
            return {name: self.read(name) for name in THUMBNAILS}
        return thumbnails(len(self), size, self.read("depth"), self.read("rgb"))

    def read(self, name: str, frame: int | None = None) -> np.ndarray:
        """Return a copy of one array, or of one frame of it. The file does not stay mapped, so RAM stays flat."""
        with safe_open(self.file, "np") as file:
            if f"{name}.ends" not in self.names:
                return file.get_tensor(name) if frame is None else file.get_slice(name)[frame : frame + 1][0]
            data, ends = file.get_slice(f"{name}.data"), [0, *file.get_tensor(f"{name}.ends").tolist()]
            wanted = range(len(ends) - 1) if frame is None else [frame]
            frames = [_decompressed(name, data[ends[n] : ends[n + 1]], file.get_tensor(name)) for n in wanted]
        return np.stack(frames) if frame is None else frames[0]

    def read_range(self, name: str, start: int, end: int) -> np.ndarray:
        """Return a copy of some consecutive rows of one array."""
        with safe_open(self.file, "np") as file:
            return file.get_slice(name)[start:end]


def frame_arrays(path: CameraPath, rgb: np.ndarray, depth: np.ndarray) -> dict[str, np.ndarray]:
    """Return the arrays that every chunk file has, thumbnails included."""
    stored = np.zeros(depth.shape, np.float16)
    for frame, values in zip(stored, depth, strict=True):
        frame[:] = np.where(values > 0, values.clip(*_DEPTH_RANGE), 0)
    arrays = {"rgb": rgb, "depth": stored, "camera_to_world": path.camera_to_world, "intrinsics": path.intrinsics}
    return arrays | thumbnails(len(rgb), size_of(rgb[0]), stored, rgb)


def _encoded(arrays: dict[str, np.ndarray], compact: bool) -> dict[str, np.ndarray]:
    stored: dict[str, np.ndarray] = {}
    for name, array in arrays.items():
        array = np.ascontiguousarray(array)
        stored |= compressed(name, array) if compact and name in _COMPRESSED else {name: array}
    return stored


def compressed(name: str, frames: np.ndarray) -> dict[str, np.ndarray]:
    """Return the three arrays that store these frames. `rgb` and `depth` lose a little; any other loses nothing."""
    if name == "depth":
        step = 1 << _DEPTH_BITS_DROPPED
        frames = ((frames.view(np.uint16) + step // 2) // step * step).view(np.float16)
    parts = [jpeg(frame, _JPEG_QUALITY) if name == "rgb" else _deflated(frame) for frame in frames]
    ends = np.cumsum([len(part) for part in parts])
    return {name: frames[:0], f"{name}.data": np.concatenate(parts), f"{name}.ends": ends}


def _decompressed(name: str, data: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """Return one frame from its bytes. `empty` is the stored array with no frames."""
    shape, width = empty.shape[1:], empty.itemsize
    try:
        if name == "rgb":
            return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR)).reshape(shape)[..., ::-1].copy()
        planes = np.frombuffer(zlib.decompressobj().decompress(data.tobytes(), width * int(np.prod(shape))), np.uint8)
        rows = np.column_stack(list(planes.reshape(width, -1))).view(f"u{width}").reshape(shape)
    except (ValueError, zlib.error, cv2.error):
        raise InputError(f"The world is damaged: a frame of '{name}' can't be decompressed.") from None
    return np.cumsum(rows - _OFFSET, axis=0, dtype=rows.dtype).view(empty.dtype)


def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    """Return the bytes of an RGB image as a JPEG that keeps colour at full resolution."""
    full_colour = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    options = cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1, *full_colour
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1]


def _deflated(frame: np.ndarray) -> np.ndarray:
    """Deflate the differences between rows, low bytes first. Smooth maps come to two thirds of a PNG's size."""
    bits = frame.view(f"u{frame.itemsize}")
    differences = np.diff(bits, axis=0, prepend=np.zeros_like(bits[:1])) + _OFFSET
    planes, packer = differences.view(np.uint8).reshape(-1, frame.itemsize).T, zlib.compressobj(strategy=zlib.Z_RLE)
    return np.frombuffer(packer.compress(planes.tobytes()) + packer.flush(), np.uint8)
