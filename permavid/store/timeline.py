"""Which of a world's frames are its video, and how the video falls into shots."""

from collections.abc import Iterator, Sequence

from .records import Frames, Record


def placed(records: Sequence[Record]) -> Iterator[tuple[int, Frames]]:
    """Yield each record of frames, after the number of its first frame."""
    first = 0
    for record in records:
        if isinstance(record, Frames):
            yield first, record
            first += len(record)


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
    _, start = next(placed(records))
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
