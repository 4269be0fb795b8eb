"""A world's video, in pieces that are encoded apart. A command encodes only those that its work has changed."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import av

from ..identity import digest
from ..media.files import atomic
from ..media.playback import open_container
from ..media.video import write_video
from ..memory import Memory
from ..store.timeline import video_frames

_PIECE = 48
"""Frames in each piece: one chunk, so that a command that adds a chunk encodes little more than that."""


class Filmed(Protocol):
    """A world, as far as its video depends on it."""

    @property
    def memory(self) -> Memory: ...

    @property
    def fps(self) -> float: ...


def write_film(
    file: Path,
    worlds: Iterable[Filmed],
    earlier: Path,
    known: Collection[str],
    on_frames: Callable[[int], object] = int,
) -> list[str]:
    """Write the last of some growing worlds, each piece as soon as it is final, and return the pieces' names.

    A piece is named by what it shows and by its bytes. Those of the `earlier` video whose names are `known` are copied,
    so a damaged one, or another video's, never is.
    """
    names, fresh = [], file.with_name(f"piece-{file.name}")
    with (
        atomic(file) as partial,
        av.open(str(partial.absolute()), "w", options={"movflags": "+faststart"}) as video,
        closing(_pieces_in(earlier)) as old,
    ):
        for world, frames in _final_pieces(worlds):
            with closing(_pieces_in(fresh)) as new:
                if _name(world, frames, packets := next(old, [])) not in known:
                    write_video(fresh, map(world.memory.frame, frames), world.fps)
                    packets = next(new)
                names.append(_name(world, frames, packets))
                _append(video, packets, _PIECE * (len(names) - 1))
                on_frames(len(frames))
    return names


def _final_pieces(worlds: Iterable[Filmed]) -> Iterator[tuple[Filmed, list[int]]]:
    """Yield each piece once it is final. The newest frame is held back, since an edit may yet replace it."""
    done = 0
    for world in worlds:
        frames = video_frames(world.memory.records)
        while done + _PIECE < len(frames):
            yield world, frames[done : (done := done + _PIECE)]
    yield world, frames[done:]


def _pieces_in(file: Path) -> Generator[list[av.Packet], None, None]:
    """Yield a video's packets, a piece at a time, for as far as it can be read."""
    with suppress(av.FFmpegError), open_container(file) as video:
        packets = (packet for packet in video.demux() if packet.size)
        while piece := list(islice(packets, _PIECE)):
            yield piece


def _name(world: Filmed, frames: list[int], packets: list[av.Packet]) -> str:
    shown = [world.memory.identity(frame) for frame in frames]
    return digest(b"".join([repr((shown, float(world.fps))).encode(), *map(bytes, packets)]))


def _append(video: Any, packets: list[Any], first_frame: int) -> None:
    if not video.streams:
        # Without a bit rate, equal frames give equal files.
        video.add_stream_from_template(packets[0].stream).codec_context.bit_rate = 0
    shift = first_frame * packets[0].duration - packets[0].pts
    for packet in packets:
        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, video.streams[0]
        video.mux(packet)
