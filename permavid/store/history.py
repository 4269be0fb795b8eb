"""A history as a plain list of records: its steps, going back in it, and a take. Nothing here reads a pixel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import InputError
from ..media.filters import Size
from .records import Edit, Frames, Lens, Record

History = tuple[Record, ...]
FOR_EDIT = "for_edit"
"""The setting in a cut's recipe that says it was made only so that the frame could be edited."""


@dataclass(frozen=True)
class Moment:
    """A place in a history: after this many frames, and this many edits."""

    frames: int
    edits: int

    @classmethod
    def at_end(cls, records: Sequence[Record]) -> "Moment":
        frames = sum(len(record) for record in records if isinstance(record, Frames))
        return cls(frames, sum(isinstance(record, Edit) for record in records))


@dataclass(frozen=True)
class MadeStep:
    """A move or an edit that a history holds: its script text, where it began, and the seed and prompt that it had."""

    text: str
    began: Moment
    seed: int | None = None
    prompt: str | None = None


def steps_of(records: History) -> list[MadeStep]:
    """List the steps after the start. A record that doesn't say how it was made counts as one step."""
    steps, frames, edits = [], Moment.at_end(records[:1]).frames, 0
    for record in records[1:]:
        if isinstance(record, Lens):
            continue
        last = frames + (len(record) if isinstance(record, Frames) else 0)
        if record.recipe is None:
            text = f"{last - frames} frames" if isinstance(record, Frames) else "edit"
            steps.append(MadeStep(text, Moment(frames, edits)))
        else:
            for part in record.recipe.parts:
                if part.start == 0 and (frames < last or isinstance(record, Edit)):
                    steps.append(MadeStep(part.step, Moment(frames, edits), record.recipe.seed, record.recipe.prompt))
                frames += part.frames
        frames, edits = last, edits + isinstance(record, Edit)
    return steps


def until(records: History, moment: Moment) -> History:
    """Return the records up to a moment. A chunk that goes on beyond it is shortened."""
    kept: list[Record] = []
    frames, edits = moment.frames, moment.edits
    for record in records:
        if isinstance(record, Frames):
            if frames:
                kept.append(record.first(frames))
            if frames < len(record):
                break
            frames -= len(record)
        elif isinstance(record, Edit) and not edits:
            break
        else:
            kept.append(record)
            edits -= isinstance(record, Edit)
    return tuple(kept[:-1] if isinstance(kept[-1], Lens) else kept)  # A lens comes with the move after it.


def rewound(records: History, frames: int) -> History:
    """The history as it was with this many frames, with the edits of those frames."""
    return until(records, Moment(frames, sum(isinstance(one, Edit) and one.frame < frames for one in records)))


def undone(records: History, prompt: str) -> tuple[History, str]:
    """A history and its prompt before the last step, which may be a move, an edit, or only a change of prompt."""
    if (left := last_prompt(records)) not in (None, prompt):
        return records, left or ""
    if not (steps := steps_of(records)):
        raise InputError("There is nothing to undo: the world is as it started.")
    before = getattr(records[-2], "recipe", None)
    with_its_cut = isinstance(records[-1], Edit) and before is not None and FOR_EDIT in before.settings
    return before_step(records, steps[-2 if with_its_cut else -1], prompt)


def before_step(records: History, step: MadeStep, prompt: str) -> tuple[History, str]:
    """The history before one of its steps, and the prompt that the step began with. Failing a record, `prompt`."""
    return until(records, step.began), prompt if step.prompt is None else step.prompt


def last_prompt(records: History) -> str | None:
    """Return the prompt that the last record left in force, or None if it does not say."""
    last = records[-1]
    if isinstance(last, Edit):
        return last.prompt
    return last.recipe.prompt if isinstance(last, Frames) and last.recipe else None


def leads_to(earlier: History, later: History) -> bool:
    """Whether `later` is the same history, or went on from it."""
    *before, last = earlier
    if len(later) < len(earlier) or tuple(before) != later[: len(before)]:
        return False
    other = later[len(before)]
    return last == (other.first(len(last)) if isinstance(last, Frames) and isinstance(other, Frames) else other)


def grew_from(later: History, earlier: History) -> bool:
    """Whether `later` has all the frames and edits of `earlier`, whatever recipes they were made by."""
    return leads_to(_without_recipes(earlier), _without_recipes(later))


def _without_recipes(records: History) -> History:
    return tuple(record if isinstance(record, Lens) else replace(record, recipe=None) for record in records)


@dataclass(frozen=True)
class Take:
    """A world without its memory, which follows from the records. It takes next to no RAM, so many can be kept."""

    records: History
    size: Size
    prompt: str
    lens_assumed: bool
    fps: float

    def __len__(self) -> int:
        return Moment.at_end(self.records).frames
