"""Which of a world's frames are its video, and how the video falls into shots."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from .records import Frames, Lens, Record


def placed(records: Sequence[Record]) -> Iterator[tuple[int, Frames]]:
    """Yield each record of frames, after the number of its first frame."""
    first = 0
    for record in records:
        if isinstance(record, Frames):
            yield first, record
            first += len(record)


def start_of(records: Sequence[Record]) -> Frames:
    """Return the record that a history begins with: the user's picture or footage, or a replay's first frames."""
    assert isinstance(records[0], Frames)
    return records[0]


def given_frames(records: Sequence[Record]) -> int:
    """Count the frames that the user supplied. They are the whole first record, unless a replay has noted otherwise."""
    start = start_of(records)
    given = start.recipe.found.get("given") if start.recipe else None
    return given if isinstance(given, int) else len(start)


def last_picture(records: Sequence[Record]) -> np.ndarray:
    """Read a history's newest frame straight from its file. Building the memory would read all the others too."""
    last = next(record for record in reversed(records) if not isinstance(record, Lens))
    segment, position = last.place(len(last) - 1) if isinstance(last, Frames) else (last.segment, 0)
    return segment.read("rgb", position)


def consecutive_runs(frames: Iterable[int]) -> list[list[int]]:
    """Split frame numbers into runs that count up by one."""
    return [[frame for _, frame in run] for _, run in groupby(enumerate(frames), lambda pair: pair[1] - pair[0])]


def locate(records: Sequence[Record], frame: int) -> tuple[Frames, int]:
    """Return the record that holds a frame, and the frame's position in it."""
    return next((record, frame - first) for first, record in placed(records) if frame < first + len(record))


def as_named(records: Sequence[Record], frame: int) -> int:
    """Return the number by which the user knows a frame: for a cut to an earlier frame, that frame's."""
    record, position = locate(records, frame)
    cut_to = record.recipe.found.get("frame") if record.cut and record.recipe and not position else None
    return cut_to if isinstance(cut_to, int) else frame


def opening(records: Sequence[Record]) -> int:
    """Return the frame that the video opens on: 0, or else a panorama's level view or the last of a set of photos."""
    start = start_of(records)
    return len(start) - 1 if start.stills else 0


def shots(records: Sequence[Record]) -> list[range]:
    """Return the frames of each shot, which is a stretch of video between cuts.

    A cut that nothing was filmed from only served an edit, so it is no shot. A cut's frame that is marked as a still is
    a mere preview, and is left out if a model's frames follow it.
    """
    found = [range(opening(records), 0)]
    chunks = list(placed(records))
    for (first, record), (_, after) in zip(chunks, [*chunks[1:], chunks[-1]], strict=True):
        if first and record.cut:
            found.append(range(first + (record.stills and after.original and not after.cut), 0))
        found[-1] = range(found[-1].start, first + len(record))
    cuts = {first for first, record in chunks if first and record.cut and not record.original}
    return [shot for shot in found if len(shot) > 1 or (shot and shot[0] not in cuts)]


def video_frames(records: Sequence[Record]) -> list[int]:
    """Return the numbers of the frames that the video shows. The others are only memory."""
    return [frame for shot in shots(records) for frame in shot]
