"""Which clips each step trains on.

Every clip has the same numbered slots, each with a length and a count of references. A step takes one slot from several
clips, so its samples stack into a batch, and no process waits for another's longer clip.
"""

import logging
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...errors import InputError
from ..clips import Clip
from ..config import Config

log = logging.getLogger(__name__)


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


@dataclass(frozen=True)
class Ticket:
    """Names one sample, so that any loader process can make it."""

    clip: Clip
    slot: Slot
    serial: int
    """The sample's number in the run, which seeds its modalities, augmentation and noise."""


def slots_of(config: Config) -> list[Slot]:
    lengths = np.arange(config.frames[0], config.frames[-1] + 1, 4)
    spread = lengths[np.arange(config.windows) * len(lengths) // config.windows]
    counts = np.resize(config.references, config.windows)
    return [
        Slot(number, int(frames), int(count), config.history if count else 0, config.warps)
        for number, (frames, count) in enumerate(zip(spread, counts, strict=True))
    ]


def usable(clips: Sequence[Clip], slots: Sequence[Slot]) -> list[Clip]:
    """Keep the clips that can give what the run is to learn. The others are named and counted."""
    slots = [slot for slot in slots if slot.references] or slots
    needed = min(slot.history + slot.frames for slot in slots)
    reasons = {
        clip: f"It has {len(clip)} posed frames, and a sample needs {needed}."
        if len(clip) < needed
        else "It has no depth in metres to warp its frames by. Make it with: permavid dataset --from"
        if slots[0].warped
        else "It has no depth video for the references."
        for clip in clips
        if not any(slot.fits(clip) for slot in slots)
    }
    if len(reasons) == len(clips):
        raise InputError(f"None of the {len(clips)} clips suits this run. {clips[0].name}: {reasons[clips[0]]}")
    for clip, reason in reasons.items():
        log.warning("Unsuitable clip %s: %s", clip.name, reason)
    if reasons:
        log.warning("%d of %d clips don't suit this run and are left out.", len(reasons), len(clips))
    return [clip for clip in clips if clip not in reasons]


class Schedule:
    """The order of a run's samples, which follows from its seed alone.

    Slots take turns in shuffled rounds, and each goes through the clips that fit it in shuffled epochs.
    """

    def __init__(self, clips: Sequence[Clip], slots: Sequence[Slot], batch: int, seed: int) -> None:
        """`batch` counts the samples of one step, over all processes."""
        self._batch, self._seed = batch, seed
        self._clips = {slot: fitting for slot in slots if (fitting := [clip for clip in clips if slot.fits(clip)])}
        self.slots = list(self._clips)
        self._order = lru_cache(maxsize=2 * len(slots))(self._shuffled)
        if len(self.slots) < len(slots):
            log.warning("No clip is long enough for windows over %d frames.", max(s.frames for s in self.slots))

    def step(self, step: int) -> list[Ticket]:
        turn, place = divmod(step, len(self.slots))
        slot = self.slots[stream(self._seed, "slots", turn).permutation(len(self.slots))[place]]
        clips, tickets = self._clips[slot], []
        for sample in range(self._batch):
            epoch, position = divmod(turn * self._batch + sample, len(clips))
            clip = clips[self._order(slot, epoch)[position]]
            repeated = slot.warped and sample >= len(clips)
            tickets.append(
                Ticket(clip, self._like(slot, step, sample) if repeated else slot, step * self._batch + sample)
            )
        return tickets

    def share(self, steps: range, size: int, process: int, processes: int) -> Iterator[list[Ticket]]:
        """List one process's batches of `size` samples: as many for each step as it accumulates."""
        for step in steps:
            tickets = self.step(step)[process::processes]
            yield from (tickets[start : start + size] for start in range(0, len(tickets), size))

    def _like(self, slot: Slot, step: int, sample: int) -> Slot:
        """Pick any slot of the same length, so that a step of few clips doesn't hold one window many times."""
        alike = [other for other in self.slots if other.frames == slot.frames]
        return alike[stream(self._seed, "alike", step, sample).integers(len(alike))]

    def _shuffled(self, slot: Slot, epoch: int) -> np.ndarray:
        return stream(self._seed, "clips", slot.number, epoch).permutation(len(self._clips[slot]))


def stream(seed: int, *name: str | int) -> np.random.Generator:
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in name)])
