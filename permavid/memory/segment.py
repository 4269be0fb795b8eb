"""Pixels on disk: one file for each chunk, written once and shared by every world that holds those frames."""

from __future__ import annotations

import hashlib
import mmap
import os
import tempfile
import weakref
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import safe_open

from ..camera import CameraPath

_DEPTH_RANGE = (1e-3, 6e4)
"""Metres that float16 holds, with their inverses."""


class Segment:
    """A safetensors file with `rgb`, `depth`, `camera_to_world` and `intrinsics` for some consecutive frames."""

    alive: weakref.WeakSet[Segment] = weakref.WeakSet()

    def __init__(self, file: Path) -> None:
        self.file = file.resolve()
        self.path = CameraPath(self.read("camera_to_world"), self.read("intrinsics"))
        Segment.alive.add(self)

    @classmethod
    def write(
        cls, folder: Path | None, path: CameraPath, rgb: np.ndarray, depth: np.ndarray, **extra: np.ndarray
    ) -> Segment:
        """A temporary file in `folder` (or the system's), deleted when the last world that needs it is gone."""
        stored = np.zeros(depth.shape, np.float16)
        for frame, values in zip(stored, depth, strict=True):
            frame[:] = np.where(values > 0, values.clip(*_DEPTH_RANGE), 0)
        arrays = {"rgb": rgb, "depth": stored, "camera_to_world": path.camera_to_world, "intrinsics": path.intrinsics}
        data = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in (arrays | extra).items()})
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
        file = Path(folder or tempfile.gettempdir()) / f"permavid-{os.urandom(12).hex()}.safetensors"
        try:
            file.write_bytes(data)
        except BaseException:
            file.unlink(missing_ok=True)
            raise
        segment = cls(file)
        weakref.finalize(segment, segment.file.unlink, missing_ok=True)
        return segment

    def __len__(self) -> int:
        return len(self.path)

    def read(self, name: str, frame: int | None = None) -> np.ndarray:
        """A copy of one array, or of one frame of it. The file does not stay mapped, so RAM stays flat."""
        with safe_open(self.file, "np") as file:
            return file.get_tensor(name) if frame is None else file.get_slice(name)[frame : frame + 1][0]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the file, and its name in a saved world."""
        with self.file.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return hashlib.sha256(content).hexdigest()
