"""Where a clip's samples lie, and which earlier frames are retrieved for them.

Every clip has the same numbered slots, each with a length and a count of references. A window is one slot's place in
one clip.
"""

import hashlib
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from ...camera import CameraPath
from ...geometry.projection import view_distance
from ...media.text import write_text
from ...memory.index import Index
from ...memory.retrieval import Retrieval, retrieve
from ..clips import Clip
from ..config import Config

_SCENE_METRES = 3.0
"""The depth that views are compared at, so that a step this long counts as much as a turn of one radian."""
_BLOCK = 144
"""How many frames are decoded at a time for a clip's index, which bounds the memory that takes."""


def stream(seed: int, *name: str | int) -> np.random.Generator:
    """Make the random numbers for one named purpose, which follow from the seed and that name alone."""
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in name)])


@dataclass(frozen=True)
class Slot:
    number: int
    frames: int
    references: int
    history: int
    """The least number of frames that must come before the sample, to serve as its memory."""
    warped: bool = False
    """Whether the references are warped into a control video, which takes depth in metres."""

    def fits(self, clip: Clip) -> bool:
        has_depth = clip.has_metres if self.warped else clip.has_depth
        return len(clip) >= max(self.history, clip.first_start) + self.frames and (has_depth or not self.references)


def slots_of(config: Config) -> list[Slot]:
    lengths = np.arange(config.frames[0], config.frames[-1] + 1, 4)
    spread = lengths[np.arange(config.windows) * len(lengths) // config.windows]
    counts = np.resize(config.references, config.windows)
    return [
        Slot(number, int(frames), int(count), config.history if count else 0, config.warps)
        for number, (frames, count) in enumerate(zip(spread, counts, strict=True))
    ]


@dataclass(frozen=True)
class Window:
    start: int
    references: Sequence[int]
    """The numbers of the retrieved frames, all before `start`, in time order."""


class Windows:
    """Finds where in a clip each sample starts, and which earlier frames are its references.

    Retrieval needs a clip's whole history, so it runs once for all of the clip's slots and is kept on disk.
    """

    def __init__(self, config: Config) -> None:
        self._config, self._slots = config, slots_of(config)

    def find(self, clip: Clip, slot: Slot) -> Window:
        if not slot.references:
            return Window(self._start(clip, slot), ())
        file = self._config.cache_folder / "windows" / f"{self.key(clip)}.json"
        if not file.is_file():
            index, slots = _index(clip), [other for other in self._slots if other.references and other.fits(clip)]
            write_text(file, json.dumps({s.number: astuple(_window(index, self._start(clip, s), s)) for s in slots}))
        return Window(*json.loads(file.read_bytes())[str(slot.number)])

    def _start(self, clip: Clip, slot: Slot) -> int:
        """Draw a few random starts for a sample, and take the one that has the most to gain from memory."""
        draws = self._config.start_draws if slot.references else 1
        rng = stream(self._config.seed, "start", clip.name, slot.number)
        starts = rng.integers(max(slot.history, clip.first_start), len(clip) - slot.frames + 1, draws).tolist()
        return max(starts, key=lambda start: _return_gain(clip.path, start, start + slot.frames - 1))

    def key(self, clip: Clip) -> str:
        """Digest all that decides where a clip's samples lie, to name their files in the cache."""
        about = (clip.name, clip.video.stat().st_size, self._config.seed, self._config.start_draws, self._slots)
        text = repr(about) + (repr(clip.depth_maps.scale) if clip.depth_maps else "")
        return hashlib.sha256(text.encode() + clip.path.camera_to_world.tobytes()).hexdigest()[:32]


def _return_gain(path: CameraPath, start: int, end: int) -> float:
    """Measure how much nearer the last view is to some earlier one than to the window's first."""
    distances = view_distances(path, start, end)
    return distances[-1] - distances.min()


def view_distances(path: CameraPath, until: int, view: int) -> np.ndarray:
    """Measure how far one view is from each of the frames up to `until`, in radians."""
    return view_distance(path.camera_to_world[: until + 1], path.camera_to_world[view], 1 / _SCENE_METRES)


def _window(index: Index, start: int, slot: Slot) -> Window:
    """Retrieve the references for a sample that starts at this frame.

    Where too few earlier frames overlap the window, some are given twice.
    """
    retrieval = Retrieval(budget=slot.references, fill=True, use_depth=bool(index.depth_valid.any()))
    found = retrieve(index[: start + 1], index.path[start : start + slot.frames], retrieval)
    frames = [reference.frame for reference in found] or [start - 1]
    return Window(start, sorted(np.resize(frames, slot.references).tolist()))


def _index(clip: Clip) -> Index:
    """Index a clip's frames for retrieval.

    Without metric depth, retrieval goes by the poses alone, and no frame is decoded.
    """
    if not clip.has_metres:
        return Index.of(clip.path, clip.size)
    return Index.of(clip.path, clip.size, _streamed(clip.depths, len(clip)), _streamed(clip.frames, len(clip)))


def _streamed(read: Callable, count: int) -> Iterator[np.ndarray]:
    for start in range(0, count, _BLOCK):
        yield from read(range(start, min(start + _BLOCK, count)))
