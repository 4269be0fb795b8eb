"""A shot as an editor or a compositor takes it: a range of frames, at a frame rate, as a video or as passes."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..limits import MAX_FRAMES, PASSES
from ..media.exr import write_exr
from ..media.filtergraphs import interpolated
from ..media.images import write_image
from ..media.video import check_frame_rate
from ..store.records import Frames
from .export import FRAME_NUMBER, staged, write_each
from .passes import Passes
from .world import World

PASS_FORMATS = ("exr", "png")
_WRITTEN = tuple(f"{name}/{FRAME_NUMBER}.{format}" for name in PASSES for format in PASS_FORMATS)
_LEVELS = np.arange(256, dtype=np.float32) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
"""The light of each sRGB level. Compositors take an EXR's values as light."""


@dataclass(frozen=True)
class Shot:
    """Some of a world's frames, and the rate at which they are delivered."""

    frames: range
    fps: float
    speed: Fraction = Fraction(1)
    """The world's frames to each one that is delivered."""
    cuts: frozenset[int] = frozenset()
    """Frames that no motion leads to: those of a cut, or of a global edit."""

    @classmethod
    def of(
        cls, world: World, first: int = 0, last: int = -1, fps: float | None = None, keep_duration: bool = False
    ) -> "Shot":
        """From `first` to `last` inclusive; a negative number counts from the end.

        Another `fps` plays the same frames faster or slower, unless new ones are made to `keep_duration`.
        """
        count, fps = len(world), fps or world.fps
        check_frame_rate(fps)
        if not (-count <= first < count and -count <= last < count and first % count <= last % count):
            raise InputError(f"The world's frames are 0 to {count - 1}, so there is no range from {first} to {last}.")
        speed = Fraction(world.fps / fps if keep_duration else 1).limit_denominator(100_000)
        if len(shot := cls(range(first % count, last % count + 1), fps, speed, _cuts(world))) > MAX_FRAMES:
            raise InputError(f"At {fps:g} frames a second that is {len(shot):,} frames. The limit is {MAX_FRAMES:,}.")
        return shot

    def __len__(self) -> int:
        return max(1, round(len(self.frames) / self.speed))

    @property
    def numbers(self) -> range:
        """For files. They are the world's own, or their places in a whole export at this rate."""
        return range(first := round(self.frames[0] / self.speed), first + len(self))

    @property
    def times(self) -> np.ndarray:
        """When each delivered frame is, in the world's frames."""
        return np.minimum(self.frames[0] + np.arange(len(self)) * float(self.speed), self.frames[-1])

    def pictures(self, frame: Callable[[int], np.ndarray]) -> Iterator[np.ndarray]:
        """`frame` gives a picture by its number, as `world.frame` does."""
        if self.speed.denominator == 1:
            return map(frame, self.times.astype(int).tolist())
        between = zip(self.times, interpolated(map(frame, self.frames), self.speed, len(self)), strict=True)
        return (frame(round(time)) if math.ceil(time) in self.cuts else picture for time, picture in between)


def _cuts(world: World) -> frozenset[int]:
    chunks = [record for record in world.memory.records if isinstance(record, Frames)]
    cuts = [end - 1 for end, chunk in zip(accumulate(map(len, chunks)), chunks, strict=True) if chunk.cut]
    return frozenset([*cuts, *(edit.frame for edit in world.edits if edit.scope == "global")])


def export_passes(
    world: World,
    folder: str | Path,
    format: str = "exr",
    passes: Sequence[str] = PASSES,
    shot: Shot | None = None,
    overwrite: bool = False,
    on_file: Callable[[], object] = lambda: None,
) -> None:
    """A subfolder of numbered files for each pass. Between two frames, depth and mattes are the nearer one's."""
    if format not in PASS_FORMATS or not passes or not set(passes) <= set(PASSES):
        raise InputError(f"Choose one of {', '.join(PASS_FORMATS)}, and at least one pass of {', '.join(PASSES)}.")
    if set(passes) == {"depth"} and not world.memory.index.inverse_depth.any():
        raise InputError("The world has no depth to export. Start it with a depth map or a depth model.")
    shot, made = shot or Shot.of(world), Passes(world.memory)
    nearest, write = np.rint(shot.times).astype(int).tolist(), _write_exr if format == "exr" else _write_png
    with staged(Path(folder), overwrite, _WRITTEN) as stage:
        for name in dict.fromkeys(passes):
            layers: Iterable[np.ndarray] = shot.pictures(world.frame) if name == "rgb" else getattr(made, name)(nearest)
            write_each(write, (stage / name / f"{number:06d}.{format}" for number in shot.numbers), layers, on_file)


def _write_exr(file: Path, layer: np.ndarray) -> None:
    """Half floats hold all that a world stores."""
    write_exr(file, _LINEAR[layer] if layer.dtype == np.uint8 else layer, half=True)


def _write_png(file: Path, layer: np.ndarray) -> None:
    if layer.dtype.kind == "f":
        layer = np.rint(layer * 1000).clip(max=65535).astype(np.uint16)
    write_image(file, layer * np.uint8(255) if layer.dtype == bool else layer)
