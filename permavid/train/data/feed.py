"""A dataset as one run sees it: split, scheduled and loaded."""

import hashlib
from collections.abc import Generator, Iterator
from itertools import count

from torch.utils.data import DataLoader

from ...errors import InputError
from ..clips import Clip, find_clips
from ..config import Config
from .samples import Sample, Samples
from .schedule import Schedule, Slot, Ticket, slots_of, stream, usable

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
        self._schedule, self._samples = Schedule(self.clips, slots, self.batch, config.seed), Samples(config, slots)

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
                groups.append(
                    [self._samples[Ticket(clip, slot, -1 - number * size - n)] for n, clip in enumerate(clips)]
                )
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
