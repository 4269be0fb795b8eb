"""From a thing's masks to the record of its removal, and telling that a painted edit means a removal."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ..engine.finished_frames import Tally, record_finished
from ..media.filters import blur, magnitude, resized_mask, unpacked_mask
from ..media.images import resize
from ..memory import Memory
from ..memory.finishing import Finisher
from ..memory.full_size import full_size
from ..memory.outlines import Pick, outline
from ..memory.shortlist import spread
from ..memory.subtraction import Subtraction
from ..store.recipe import Recipe
from ..store.records import Edit
from ..store.segment import Segment, compressed
from ..tracking.segmenter import Segmenter

_SAMPLED_FRAMES = 6
"""How many frames are filled in order to tell how much of the fill will be real. The replay counts them all."""


def record_removal(memory: Memory, masks: np.ndarray, prompt: str, scratch: Path | None) -> Edit:
    """The edit that takes packed masks out of all frames. Like any edit, it replaces the newest frame."""
    last, recipe = len(memory) - 1, Recipe.of_step("remove", prompt)
    mask = unpacked_mask(masks[-1], memory.size)
    arrays = {"mask": mask} | compressed("removed", masks)
    marked = Segment.write(scratch, memory.index.path[-1], memory.frame(-1)[None], memory.depth(-1)[None], **arrays)
    stored = memory.stored.with_record(Edit(last, "removal", True, marked))
    finisher, tally = Finisher(replace(memory, stored=stored), completes_fades=False), Tally()
    frames = np.flatnonzero(masks.any(axis=1))
    for frame in spread(frames, _SAMPLED_FRAMES).tolist():
        tally.count(frame, finisher.finished(frame, small=True))
    newest = record_finished(finisher, [last], [finisher.finished(last)], full_size(memory), recipe, scratch)
    if (invented := memory.invented()).any():
        arrays["invented"] = np.packbits(invented)[None]
    recipe = recipe.with_found(asdict(replace(tally, changed=frames.tolist(), lost=[])))
    return Edit(last, "removal", False, newest.segments[0].with_arrays(arrays, scratch), prompt, recipe)


def as_removal(memory: Memory, edit: Edit, segmenter: Segmenter | None, scratch: Path | None) -> Edit | None:
    """The removal that a local edit of a moving thing amounts to, if it paints the thing out. Otherwise None.

    That is so if the changed pixels look far more like the still background than before.
    """
    pick, subtraction = Pick.of(memory, edit.mask, -1, None, None), Subtraction(memory)
    region = resized_mask(edit.mask, subtraction.size)
    background, found = subtraction.background(pick.frame, region)
    before, after = (
        magnitude(blur(resize(picture, subtraction.size), 2) - blur(background, 2))[found & region].sum()
        for picture in (memory.frame(-1), edit.segment.read("rgb", 0))
    )
    if 2 * after >= before:
        return None
    return record_removal(memory, outline(memory, pick, segmenter, lambda done, total: None), "", scratch)
