"""Wall time that is saved by working beside the model. A stand-in sleeps for as long as a draft keeps a card busy.

These rows are in wall-clock seconds, and need two idle cores. The frames are of the procedural corridor at 832×480.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from support.corridor import Corridor

from permavid import CameraPath, Preview, World
from permavid.engine.replay import Replay
from permavid.generation.generator import Chunk, ChunkRequest
from permavid.generation.wan import control_for
from permavid.story import tell
from permavid.story.folder import Folder

from . import Options, Row

SIZE, CHUNKS, BUSY_SECONDS = (832, 480), 3, 2


class BusyCard:
    """Prepares a chunk as `vace` does, waits, and returns what it prepared as its frames."""

    identity, inpaints = "busy card", True

    def generate(self, request: ChunkRequest) -> Chunk:
        chunk = Chunk(control_for(request).video) if request.plate else Preview().generate(request)
        time.sleep(BUSY_SECONDS)
        return replace(chunk, original=True)


def measure(options: Options) -> Iterator[Row]:
    images, depths = Corridor().render(CameraPath.origin(), SIZE)
    start, script = World.from_image(images[0], depths[0]), f"forward 1 and turn left 30 for {48 * CHUNKS + 1} frames"
    start.move(CameraPath.from_script("hold 2"), Preview())  # This imports torch, so that neither side has to.

    def overlapped() -> World:
        with TemporaryDirectory() as name, Folder.open(Path(name)) as folder, folder.filming(start) as keep:
            for world in tell(start, script, BusyCard()):
                keep(world)
        return world

    def in_turn() -> World:
        with TemporaryDirectory() as name, Folder.open(Path(name)) as folder:
            for world in tell(start, script, BusyCard()):
                folder.store.save(world.take)
            folder.show(world)
        return world

    row, world = _compared("A chunk, with saving and the video", overlapped, in_turn)
    yield row

    def replay() -> World:
        return world.replay(BusyCard(), script="cut to zoom out 1.2")

    def replay_in_turn() -> World:
        with patch.object(Replay, "_generate_and_finish", lambda self, job, *_: self._engine.generate(job)):
            return replay()

    yield _compared("A chunk of a replay through a wider lens", replay, replay_in_turn)[0]


def _compared(work: str, overlapped: Callable[[], World], in_turn: Callable[[], World]) -> tuple[Row, World]:
    began, ours, halfway, theirs = time.perf_counter(), overlapped(), time.perf_counter(), in_turn()
    seconds, baseline = (halfway - began) / CHUNKS, (time.perf_counter() - halfway) / CHUNKS
    assert ours.memory.records == theirs.memory.records  # Files are equal if their SHA-256 is.
    note = f"Wall time, with a model that takes {BUSY_SECONDS} s. The files are the same"
    return Row(work=work, seconds=seconds, baseline="in one thread", baseline_seconds=baseline, note=note), ours
