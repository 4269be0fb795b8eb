"""The video that PermaVid keeps beside a saved world. A file of the user's own with that name is never replaced.

The video is made of pieces that are encoded apart, so that a command encodes only those that its work has changed.
"""

import logging
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing, suppress
from itertools import count, islice
from pathlib import Path
from typing import Any

import av

from ..errors import InputError
from ..hub import fingerprint
from ..identity import digest
from ..media.files import atomic
from ..media.playback import open_container
from ..media.video import write_video
from ..memory import Memory
from ..store.history import Take
from ..store.storage import VIDEO, Store
from ..store.timeline import video_frames

logger = logging.getLogger(__name__)

SCRATCH = ".permavid-scratch"
"""The folder, inside a world's, for files that are not finished yet."""
_PIECE = 48
"""Frames in each piece: one chunk, so that a command that adds a chunk encodes little more than that."""


def own_videos(folder: Path) -> list[str]:
    """The fingerprints of the videos in a folder that PermaVid is on record as having written."""
    try:
        return manifest.videos if (manifest := Store(folder).manifest) else []
    except InputError:  # With a damaged manifest, nothing is on record.
        return []


def video_place(folder: Path, ours: list[str]) -> Path:
    """Where a folder's video goes: under the usual name, or the first numbered one that isn't the user's."""
    names = (VIDEO if number == 1 else f"video-{number}.mp4" for number in count(1))
    video = next(file for name in names if not (file := folder / name).exists() or fingerprint(file) in ours)
    if video.name != VIDEO:
        logger.warning("%s is not PermaVid's, so the video goes to %s.", folder / VIDEO, video.name)
    return video


def publish(store: Store, draft: Path, video: Path) -> None:
    """Put a new video in place. The manifest first records both, so that after a kill neither seems the user's."""
    store.note(videos=[fingerprint(file) for file in (video, draft) if file.exists()])
    draft.replace(video)


def save_with_video(store: Store, memory: Memory, take: Take, ours: list[str], prefer: int | None = None) -> Path:
    """Save a world and write its video. The world changes last, so that a killed command can be run again."""
    video, draft = video_place(store.folder, ours), store.folder / SCRATCH / VIDEO
    pieces = write_film(draft, [memory], take.fps, video, store.manifest.pieces if store.manifest else [])
    publish(Store.existing(store.folder), draft, video)
    store.save(take, prefer, videos=[fingerprint(video)], pieces=pieces)
    with suppress(OSError):  # A command has more in there, and clears it up by itself.
        draft.parent.rmdir()
    return video


def write_film(
    file: Path,
    memories: Iterable[Memory],
    fps: float,
    earlier: Path,
    known: Collection[str],
    on_frames: Callable[[int], object] = int,
) -> list[str]:
    """Write the last of some growing memories, each piece as soon as it is final, and return the pieces' names.

    A piece is named by what it shows and by its bytes. Those of the `earlier` video whose names are `known` are copied,
    so a damaged one, or another video's, never is.
    """
    names, fresh = [], file.with_name(f"piece-{file.name}")
    with (
        atomic(file) as partial,
        av.open(str(partial.absolute()), "w", options={"movflags": "+faststart"}) as video,
        closing(_pieces_in(earlier)) as old,
    ):
        for memory, frames in _final_pieces(memories):
            with closing(_pieces_in(fresh)) as new:
                if _name(memory, fps, frames, packets := next(old, [])) not in known:
                    write_video(fresh, map(memory.frame, frames), fps)
                    packets = next(new)
                names.append(_name(memory, fps, frames, packets))
                _append(video, packets, _PIECE * (len(names) - 1))
                on_frames(len(frames))
    return names


def _final_pieces(memories: Iterable[Memory]) -> Iterator[tuple[Memory, list[int]]]:
    """Yield each piece once it is final. The newest frame is held back, since an edit may yet replace it."""
    done = 0
    for memory in memories:
        frames = video_frames(memory.records)
        while done + _PIECE < len(frames):
            yield memory, frames[done : (done := done + _PIECE)]
    yield memory, frames[done:]


def _pieces_in(file: Path) -> Generator[list[av.Packet], None, None]:
    """Yield a video's packets, a piece at a time, for as far as it can be read."""
    with suppress(av.FFmpegError), open_container(file) as video:
        packets = (packet for packet in video.demux() if packet.size)
        while piece := list(islice(packets, _PIECE)):
            yield piece


def _name(memory: Memory, fps: float, frames: list[int], packets: list[av.Packet]) -> str:
    shown = [memory.identity(frame) for frame in frames]
    return digest(b"".join([repr((shown, float(fps))).encode(), *map(bytes, packets)]))


def _append(video: Any, packets: list[Any], first_frame: int) -> None:
    if not video.streams:
        # Without a bit rate, equal frames give equal files.
        video.add_stream_from_template(packets[0].stream).codec_context.bit_rate = 0
    shift = first_frame * packets[0].duration - packets[0].pts
    for packet in packets:
        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, video.streams[0]
        video.mux(packet)
