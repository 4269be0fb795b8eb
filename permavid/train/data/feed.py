"""A dataset as one run sees it: split, scheduled and loaded.

A step takes one slot from several clips, so its samples stack into a batch, and no process waits for another's longer
clip.
"""

import hashlib
import logging
from collections.abc import Generator, Iterator, Sequence
from functools import lru_cache
from itertools import count

import numpy as np
from torch.utils.data import DataLoader

from ...errors import InputError
from ..clips import Clip, find_clips
from ..config import Config
from .samples import Sample, Samples, Ticket
from .windows import Slot, slots_of, stream

log = logging.getLogger(__name__)

_CLIPS_PER_HELD_OUT = 4
"""At most one clip in this many is held out, so that a small dataset keeps most for training."""
_HELD_OUT_END = 0.2
"""The share of each clip that is held out where no whole clip can be spared."""


class Feed:
    def __init__(self, config: Config, processes: int = 1) -> None:
        self._config, self._processes, slots = config, processes, slots_of(config)
        catalogue = find_clips(config.data, config.depth_kind, bool(config.mirror_vertical))
        clips = usable(catalogue.clips, slots)
        self.left_out = len(catalogue.bad) + len(catalogue.clips) - len(clips)
        self.batch = config.batch_size * config.accumulation * processes
        chosen = stream(0, "held out").permutation(len(clips))
        held_out = set(chosen[: min(config.validation_clips, len(clips) // _CLIPS_PER_HELD_OUT)].tolist())
        self.held_out = [clips[number] for number in sorted(held_out)]
        self.clips = [clip for number, clip in enumerate(clips) if number not in held_out]
        self._checks = len(self.held_out)
        if config.warps and config.validation_clips and not held_out:
            self.clips, self.held_out = _without_ends(clips, slots)
            self._checks = config.validation_clips if self.held_out else 0
        self._schedule, self._samples = Schedule(self.clips, slots, self.batch, config.seed), Samples(config)

    @property
    def digest(self) -> str:
        """A digest of the clips' names, captions and poses, which stays the same when the dataset is moved."""
        digest = hashlib.sha256()
        for clip in self.clips:
            digest.update(repr((clip.name, clip.caption)).encode() + clip.path.camera_to_world.round(4).tobytes())
        return digest.hexdigest()[:12]

    def captions(self, steps: range) -> list[str]:
        """List the captions of the clips that these steps and validation use."""
        needed: set[str] = set()
        every = {clip.caption for clip in self.clips}
        for step in steps:
            needed.update(ticket.clip.caption for ticket in self._schedule.step(step))
            if len(needed) == len(every):
                break
        return sorted(needed | {clip.caption for clip in self.held_out})

    def batches(self, steps: range, process: int = 0) -> Generator[list[Sample], None, None]:
        tickets = self._schedule.share(steps, self._config.batch_size, process, self._processes)
        workers = self._config.workers
        start = "spawn" if workers else None  # A fork of a process that has decoded video can hang on a lock.
        loader = DataLoader(
            self._samples, batch_sampler=tickets, collate_fn=list, num_workers=workers, multiprocessing_context=start
        )
        try:
            yield from loader
        except InputError as error:  # A worker's error comes wrapped in its traceback.
            raise InputError(str(error).strip().rpartition("InputError: ")[2]) from None

    def endless(self) -> Iterator[Sample]:
        return (self._samples[ticket] for step in count() for ticket in self._schedule.step(step))

    def validation(self) -> list[list[Sample]]:
        """Make the validation samples: batches of held-out clips, each with another length and count of references."""
        slots, size, groups = self._schedule.slots, self._config.batch_size, []
        for number in range(self._checks):
            first = number % len(self.held_out)
            turn = self.held_out[first:] + self.held_out[:first]
            fitting = [slot for slot in slots if slot.fits(turn[0])]
            if fitting:
                slot = fitting[number * len(fitting) // self._checks]
                clips = [clip for clip in turn if slot.fits(clip)][:size]
                tickets = (Ticket(clip, slot, -1 - number * size - n) for n, clip in enumerate(clips))
                groups.append([self._samples[ticket] for ticket in tickets])
        return groups


def _without_ends(clips: list[Clip], slots: list[Slot]) -> tuple[list[Clip], list[Clip]]:
    """Hold out the end of each clip, for a dataset too small to spare a whole one.

    Every sample must fit in the rest.
    """
    shortest, longest = slots[0], slots[-1]
    trained, ends = [], []
    for clip in clips:
        frame = len(clip) - max(shortest.frames, round(_HELD_OUT_END * len(clip)))
        head, *end = clip.split(frame) if frame >= 2 * (longest.history + longest.frames) else (clip,)
        trained.append(head)
        ends += end
    return trained, ends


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
            own = slot
            if slot.warped and sample >= len(clips):  # A step of few clips would hold one window many times.
                alike = [other for other in self.slots if other.frames == slot.frames]
                own = alike[stream(self._seed, "alike", step, sample).integers(len(alike))]
            tickets.append(Ticket(clip, own, step * self._batch + sample))
        return tickets

    def share(self, steps: range, size: int, process: int, processes: int) -> Iterator[list[Ticket]]:
        """List one process's batches of `size` samples: as many for each step as it accumulates."""
        for step in steps:
            tickets = self.step(step)[process::processes]
            yield from (tickets[start : start + size] for start in range(0, len(tickets), size))

    def _shuffled(self, slot: Slot, epoch: int) -> np.ndarray:
        return stream(self._seed, "clips", slot.number, epoch).permutation(len(self._clips[slot]))
