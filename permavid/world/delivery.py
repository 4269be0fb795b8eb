"""A shot as an editor or a compositor takes it: a range of frames, at a size and a rate, as a video or as passes."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property, partial
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..limits import MAX_DELIVERED_SIDE, MAX_FRAMES, PASSES
from ..media.encoding import Master, Patched, check_frame_rate, exact_rate, later_timecode, write_video
from ..media.filtergraphs import interpolated
from ..media.filters import Size, nearest
from ..media.framing import Framing
from ..media.images import resize, write_image
from ..media.number_files import write_exr
from ..media.playback import Player
from ..media.sound import Stretch
from ..memory.full_size import FullFrame, full_size
from ..store import timeline
from ..store.sources import Source
from .enlarging import Enlarger, Upscale
from .export import staged, write_each
from .passes import Passes
from .world import World

logger = logging.getLogger(__name__)

PASS_FORMATS = ("exr", "png")
_MASTER_CRF = 12
"""H.264's quality for footage, at which a second generation is not to be told from the first."""
_SAME_RATE = 0.01
"""Frames a second. 29.97 and 30000/1001 are one rate."""


@dataclass(frozen=True)
class Shot:
    """Some of a world's video, and the size and rate at which it is delivered."""

    world: World
    frames: Sequence[int]
    """The world's frames, without those that are only memory."""
    fps: float
    size: Size
    keep_duration: bool = False
    upscale: Upscale | None = None

    @classmethod
    def of(
        cls,
        world: World,
        first: int = 0,
        last: int = -1,
        fps: float | None = None,
        keep_duration: bool = False,
        *,
        size: Size | None = None,
        number: int | None = None,
        upscale: Upscale | None = None,
    ) -> "Shot":
        """Take the video from frame `first` to `last` inclusive, where a negative frame counts from the end.

        A `number` picks one of the shots between cuts, counted from 1. Another `fps` plays the same frames faster or
        slower, unless new ones are made to `keep_duration`. The `size` is by default the footage's own, or for a photo
        the working size; one of another shape crops. `upscale` enlarges what was generated.
        """
        count, shots, size = len(world), timeline.shots(world.memory.records), size or _usual_size(world)
        check_frame_rate(fps or world.fps)
        if not (-count <= first < count and -count <= last < count and first % count <= last % count):
            raise InputError(f"The world's frames are 0 to {count - 1}, so there is no range from {first} to {last}.")
        if number is not None and not 1 <= number <= len(shots):
            raise InputError(f"The world's shots are 1 to {len(shots)}, so there is no shot {number}.")
        if not 8 <= min(size) <= max(size) <= max(MAX_DELIVERED_SIDE, *_usual_size(world)):
            raise InputError(f"Each side must be from 8 to {MAX_DELIVERED_SIDE} pixels, not {size[0]}×{size[1]}.")
        shots = shots if number is None else [shots[number - 1]]
        if not (frames := [one for shot in shots for one in shot if first % count <= one <= last % count]):
            listed = ", ".join(f"{shot[0]} to {shot[-1]}" for shot in shots)
            raise InputError(f"No frame of that range is in the video, which shows frames {listed}.")
        if len(shot := cls(world, frames, fps or world.fps, size, keep_duration, upscale)) > MAX_FRAMES:
            raise InputError(f"At {fps:g} frames a second that is {len(shot):,} frames. The limit is {MAX_FRAMES:,}.")
        return shot

    def __len__(self) -> int:
        return max(1, round(self._starts[-1]))

    @property
    def numbers(self) -> range:
        """The numbers for files. They count on from the first frame's own, or from its place at a new rate."""
        first = round(self.frames[0] * (self.fps / self.world.fps if self.keep_duration else 1))
        return range(first, first + len(self))

    @cached_property
    def times(self) -> np.ndarray:
        """When each delivered frame is, in the world's frames. A whole number is that frame itself."""
        places = np.interp(np.arange(len(self)), self._starts[:-1], np.arange(len(self.frames))).round(6)
        jumps = np.isin(np.take(self.frames, np.ceil(places).astype(int)), self._jumps)
        return np.interp(np.where(jumps, np.rint(places), places), np.arange(len(self.frames)), self.frames)

    @cached_property
    def framing(self) -> Framing:
        """The part of the world's picture that is delivered: all of it, unless the size has another shape."""
        whole = full_size(self.world.memory)
        return Framing(whole) if self.size in (whole, self.world.size) else Framing.filling(whole, self.size)

    def pictures(self, frame: Callable[[int], np.ndarray] | None = None) -> Iterator[np.ndarray]:
        """Yield the delivered pictures, as uint8 RGB. `frame` may supply other pictures by their frame numbers."""
        frame = frame or self.picture
        if not (self.times % 1).any():
            return map(frame, self.times.astype(int).tolist())
        between = zip(self.times, interpolated(map(frame, self.frames), self._starts, len(self)), strict=True)
        return (picture if time % 1 else frame(int(time)) for time, picture in between)

    def deep_pictures(self) -> Iterator[np.ndarray]:
        """Yield the same pictures, but as uint16 if the footage has more than 8 bits and no frame is interpolated."""
        deep = bool((footage := _footage(self.world)) and footage.deep) and not (self.times % 1).any()
        return self.pictures(lambda frame: self.picture(frame, deep))

    def write_video(self, file: str | Path, prores: bool = False, on_frame: Callable[[], object] = int) -> None:
        """Write H.264 or ProRes, with the footage's own pixels, frame times, colour tags, timecode and sound.

        ProRes footage stays ProRes in a `.mov`.
        """
        master = self._master()
        prores = prores or bool(master and master.clip.codec == "prores" and Path(file).suffix.lower() == ".mov")
        untouched = master and master.own_size and not (self.times % 1).any()
        frames: Iterable[np.ndarray | Patched]
        frames = map(self._patched, self.times.astype(int).tolist()) if untouched else self.deep_pictures()
        quality = {"crf": _MASTER_CRF} if master else {}
        write_video(file, _reported(frames, on_frame), self.fps, prores=prores, master=master, **quality)

    @cached_property
    def _enlarger(self) -> Enlarger:
        return Enlarger(self.world.memory, self.size, self.framing, self.upscale)

    def picture(self, frame: int, deep: bool = False) -> np.ndarray:
        """Return any one of the world's frames at the shot's size, as uint8 RGB or, if `deep`, as uint16."""
        memory = self.world.memory
        if self.size == memory.size and not (self._clip or deep):
            picture = memory.frame(frame)
        elif full := FullFrame.of(memory, frame):
            picture = resize(self.framing.cut(full.picture(deep)), self.size)
        else:
            picture = self._enlarger.picture(frame)
        return picture * np.uint16(257) if deep and picture.dtype == np.uint8 else picture

    def _patched(self, frame: int) -> np.ndarray | Patched:
        full = FullFrame.of(self.world.memory, frame)
        if not (full and full.source and self._clip) or (changed := full.changed()).all():
            return full.picture(deep=True) if full else self.picture(frame)
        own = self._clip.frame(full.source.frames[0])
        return Patched(own, full.picture(deep=True), changed) if changed.any() else Patched(own)

    @cached_property
    def _clip(self) -> Player | None:
        start = timeline.start_of(self.world.memory.records)
        return start.source.video if start.source else None

    @cached_property
    def _clip_frames(self) -> list[int | None]:
        """For each frame, its number in the clip. A generated frame and a cut's have none, and no sound."""
        numbers: list[int | None] = []
        for _, record in timeline.placed(self.world.memory.records):
            timed = record.source and record.source.video and (record.original or not record.cut or len(record) > 1)
            numbers += record.source.frames[: len(record)] if record.source and timed else [None] * len(record)
        return [numbers[frame] for frame in self.frames]

    @cached_property
    def _stretches(self) -> list[Stretch]:
        """Each frame's moment in the clip. One that is followed by skipped frames lasts until the next that is used."""
        clip, usual = self._clip, Stretch(None, 1 / exact_rate(self.world.fps))
        if clip is None or abs(clip.rate - self.world.fps) > _SAME_RATE:
            return [usual] * len(self.frames)
        stretches = []
        for (_, number), (after, later) in pairwise([*zip(self.frames, self._clip_frames, strict=True), (0, None)]):
            if number is None:
                stretches.append(usual)
            else:
                end = later if later is not None and later > number and after not in self._jumps else number + 1
                stretches.append(Stretch(clip.times[number], clip.times[end] - clip.times[number]))
        return stretches

    @cached_property
    def _starts(self) -> np.ndarray:
        """When each of the world's frames begins and the last ends, counted in delivered frames."""
        if not self.keep_duration:
            return np.arange(len(self.frames) + 1.0)
        seconds = accumulate((one.length for one in self._stretches), initial=Fraction(0))
        return np.array([float(time * exact_rate(self.fps)) for time in seconds])

    @cached_property
    def _jumps(self) -> list[int]:
        """The frames that no motion leads to: the first of a shot, and those of a global edit."""
        relit = [edit.frame for edit in self.world.edits if edit.scope == "global"]
        return [*(shot[0] for shot in timeline.shots(self.world.memory.records)), *relit]

    def _master(self) -> Master | None:
        if not (clip := self._clip):
            return None
        master = Master(clip, self.size == clip.size == self.framing.whole)
        same_rate = abs(self.fps - clip.rate) <= _SAME_RATE
        if abs(self.world.fps - clip.rate) > _SAME_RATE or not (same_rate or self.keep_duration):
            if clip.has_sound:
                logger.warning("The video plays at another speed than the footage, so it has no sound.")
            return master
        lengths, first = [one.length for one in self._stretches], self._clip_frames[0]
        if not self.keep_duration and set(lengths) != {1 / exact_rate(self.fps)}:
            master = replace(master, lengths=lengths)
        if clip.timecode and same_rate:
            start = timeline.start_of(self.world.memory.records)
            first = start.source.frames[0] + self.frames[0] if first is None and start.source else first
            master = replace(master, timecode=later_timecode(clip.timecode, first or 0, self.fps))
        return replace(master, sound=_joined(self._stretches))


def _footage(world: World) -> Source | None:
    """The clip or the image sequence that a world starts from. A photo, or a set of photos, is neither."""
    source = (start := timeline.start_of(world.memory.records)).source
    return source if source and not start.stills and (source.video or len(source.files) > 1) else None


def _usual_size(world: World) -> Size:
    reframed = timeline.start_of(world.memory.records).canvas
    return full_size(world.memory) if _footage(world) or reframed else world.size


def _joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    """Join stretches that follow each other in the clip, and those of silence."""
    runs: list[Stretch] = []
    for one in stretches:
        if runs and one.start == (None if (last := runs[-1].start) is None else last + runs[-1].length):
            one = Stretch(runs[-1].start, runs.pop().length + one.length)
        runs.append(one)
    return runs


def _reported(items: Iterable[np.ndarray | Patched], on_item: Callable[[], object]) -> Iterator[np.ndarray | Patched]:
    for item in items:
        yield item
        on_item()


def export_passes(
    world: World,
    folder: str | Path,
    format: str = "exr",
    passes: Sequence[str] = PASSES,
    shot: Shot | None = None,
    overwrite: bool = False,
    on_file: Callable[[], object] = lambda: None,
) -> None:
    """Write a subfolder of numbered files for each pass. Between two frames, depth and mattes are the nearer one's."""
    if format not in PASS_FORMATS or not passes or not set(passes) <= set(PASSES):
        raise InputError(f"Choose one of {', '.join(PASS_FORMATS)}, and at least one pass of {', '.join(PASSES)}.")
    if set(passes) == {"depth"} and not world.memory.index.inverse_depth.any():
        raise InputError("The world has no depth to export. Start it with a depth map or a depth model.")
    shot = shot or Shot.of(world)
    made, write = Passes(world.memory), _write_exr if format == "exr" else _write_png
    closest, fitted = np.rint(shot.times).astype(int).tolist(), partial(_fitted, shot=shot)
    with staged(Path(folder), overwrite, "passes") as stage:
        for name in dict.fromkeys(passes):
            maps = shot.deep_pictures() if name == "rgb" else map(fitted, getattr(made, name)(closest))
            write_each(write, (stage / name / f"{number:06d}.{format}" for number in shot.numbers), maps, on_file)


def _fitted(values: np.ndarray, shot: Shot) -> np.ndarray:
    """Bring a depth map or a matte to the shot's size. Depth is never mixed across an edge."""
    if values.dtype == bool:
        return resize(shot.framing.cut(values) * np.uint8(255), shot.size) > 127
    return nearest(shot.framing.cut(values), shot.size)


def _write_exr(file: Path, values: np.ndarray) -> None:
    """Write half floats, which hold all that a world stores. Compositors take a picture's values as light."""
    write_exr(file, _light(np.iinfo(values.dtype).max)[values] if values.dtype.kind == "u" else values, half=True)


@cache
def _light(white: int) -> np.ndarray:
    """A table of the linear light of each sRGB level."""
    levels = np.arange(white + 1, dtype=np.float32) / white
    return np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)


def _write_png(file: Path, values: np.ndarray) -> None:
    if values.dtype.kind == "f":
        values = np.rint(values * 1000).clip(max=65535).astype(np.uint16)
    write_image(file, values * np.uint8(255) if values.dtype == bool else values)
