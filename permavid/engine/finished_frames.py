"""Writing finished frames as records of a history, and telling what was done to them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from ..camera import CameraPath
from ..edits.grade import Grade
from ..media.filters import Size, unpacked_mask
from ..media.images import resize, size_of
from ..memory.finishing import Finished, Finisher
from ..memory.full_size import FullFrame
from ..memory.moving import packed
from ..store.layers import Layer, layer_arrays
from ..store.recipe import Recipe
from ..store.records import Frames, Record
from ..store.segment import Segment, frame_arrays
from ..store.timeline import consecutive_runs, locate, start_of


@dataclass
class Tally:
    """What a replay or a removal did, for its report. Frames are numbered as in the world that it was made from."""

    changed: list[int] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)
    """The frames to which some local edit could not be carried."""
    filled_pixels: int = 0
    real_pixels: int = 0
    """How many of the filled pixels came from other frames."""

    def count(self, number: int, frame: Finished) -> None:
        self.changed += [number] * bool(frame.redrawn or frame.changed.any())
        self.lost += [number] * bool(frame.lost)
        self.filled_pixels += int(frame.hole.sum())
        self.real_pixels += int((frame.hole & ~frame.missing).sum())

    @classmethod
    def of(cls, recipe: Recipe | None) -> "Tally":
        """The tally that is stored with a record."""
        return cls(**{name: recipe.found[name] for name in asdict(cls()) if recipe and name in recipe.found})  # type: ignore[arg-type]

    @classmethod
    def of_replay(cls, records: Sequence[Record]) -> "Tally":
        return cls.of(start_of(records).recipe)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def real_share(self) -> float | None:
        return self.real_pixels / self.filled_pixels if self.filled_pixels else None

    @property
    def figures(self) -> dict[str, object]:
        """The tally as a command reports it in JSON."""
        return {"changed_frames": self.changed, "real_fill": self.real_share, "frames_missing_an_edit": self.lost}

    def __str__(self) -> str:
        return self.in_words()

    def in_words(self, sampled: bool = False) -> str:
        """The report. If the pixels were counted in only a sample of the frames, it says so."""
        sentences, where = [f"Changed {frame_ranges(self.changed)}."], "In a few sampled frames, " * sampled
        if self.real_share is not None:
            sentences.append(f"{where}{np.floor(100 * self.real_share):.0f}% of the fill is real, from other frames.")
        return " ".join(sentences)


def frame_ranges(frames: Sequence[int]) -> str:
    """Sorted frame numbers in words, such as `frames 3 to 28 and 31`."""
    words = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in consecutive_runs(frames)]
    listed = " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
    return f"frame{'s' * (len(frames) > 1)} {listed}" if frames else "no frame"


def record_finished(
    finisher: Finisher,
    numbers: Sequence[int],
    frames: Iterable[Finished],
    full: Size,
    recipe: Recipe,
    scratch: Path | None,
) -> Frames:
    """Write the finished versions of some consecutive frames of one record. Only one is held at full size at a time.

    The new record keeps the old one's source, and so its times and its sound. It stores only the pixels that differ.
    """
    memory, rows, cameras = finisher.memory, [], []

    def layers() -> Iterator[Layer | None]:
        for number, frame in zip(numbers, frames, strict=True):
            segment, position = memory.places[number]
            edited, size = frame.changed, size_of(frame.changed)
            rgb, invented = resize(frame.picture, size), frame.missing
            if not frame.redrawn:
                rgb = np.where(edited[..., None], rgb, finisher.picture(number))
                invented = invented | (memory.index.original[number] and memory.invented(number) & ~edited)
                edited = edited | ("edited" in segment.names and unpacked_mask(segment.read("edited", position), size))
            rows.append((rgb, frame.depth, packed(frame.marks), np.packbits(invented), np.packbits(edited)))
            cameras.append(frame.camera)
            yield _layer(finisher, number, frame, full)

    extra = layer_arrays(layers()) | {"measured": memory.index.measured[list(numbers)]}
    rgb, depth, *masks = map(np.stack, zip(*rows, strict=True))
    extra |= {name: bits for name, bits in zip(("moving", "invented", "edited"), masks, strict=True) if bits.any()}
    old, position = locate(memory.records, numbers[0])
    source = old.source and old.source.at(range(position, position + len(numbers)))
    arrays = frame_arrays(CameraPath.concatenate(cameras), rgb, depth) | extra
    segment = Segment.of_arrays(scratch, arrays, compact=source is not None and old.segments[0].compact)
    grades, canvas = finisher.grades(numbers[0]) if source else (), None if source and source.size == full else full
    return Frames((segment,), len(numbers), old.original, recipe, False, source, grades, canvas, old.stills)


def _layer(finisher: Finisher, number: int, frame: Finished, full: Size) -> Layer | None:
    """The pixels in which a finished frame differs from its graded source, or all of them if it has no such base."""
    source = finisher.source(number)
    if not (frame.redrawn or frame.changed.any()) and finisher.untouched(number):
        return None
    if not source and (full == size_of(frame.changed) or FullFrame.of(finisher.memory, number) is None):
        return None
    picture = resize(frame.picture, full)
    if not source or source.size != full or frame.redrawn:
        return Layer(0, 0, cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA))
    base = source.picture(0)
    for grade in finisher.grades(number):
        base = Grade.stored_in(grade).apply(base)
    return Layer.cropped(picture, cv2.inRange(cv2.absdiff(picture, base), 0, (0, 0, 0)) == 0)


def joined(records: Sequence[Frames], given: int) -> list[Frames]:
    """A replay's chunks as the fewest records. The first holds the tally of them all, and none is a step to undo.

    It also notes how many frames were `given` by the user, and not generated.
    """
    result: list[Frames] = []
    for record in records:
        if result and not record.cut and _kind(last := result[-1]) == _kind(record):
            frames = (*last.source.frames, *record.source.frames) if last.source and record.source else ()
            source = last.source and replace(last.source, frames=frames)
            segments = last.segments + record.segments
            result[-1] = replace(last, segments=segments, count=len(last) + len(record), source=source)
        else:
            result.append(record)
    assert result[0].recipe
    found = asdict(sum((Tally.of(record.recipe) for record in records), Tally())) | {"given": given}
    return [replace(result[0], recipe=result[0].recipe.with_found(found)), *result[1:]]


def _kind(record: Frames) -> object:
    return record.original, record.source and record.source.files, record.grades, record.stills
