"""The running node's progress bar, its live picture and its line of text."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from comfy import model_management
from comfy.utils import ProgressBar
from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context
from PIL import Image
from server import PromptServer

from ...permavid.story import Models, Run
from . import folders

PREVIEW_SIDE = 512
"""The longer side, in pixels, of the live picture on a running node."""
_PARTS = 100
"""Ticks of the bar for each frame, so that a sampler's steps show within a chunk."""

Item = TypeVar("Item")

_bar: ContextVar[ProgressBar | None] = ContextVar("bar", default=None)


class Progress:
    """Counts a world's frames on their way from `first` to `last`."""

    def __init__(self, first: int, last: int) -> None:
        self.first, self.last = first, last
        self.bar = ProgressBar(_PARTS * max(last - first, 1))

    def advance(self, run: Run, stand_ins: Models | None = None) -> Run:
        """Make a run's next chunk or edit, with the bar moving meanwhile, and show its newest frame."""
        coming = next(run.plan.chunks(run.at), 0)

        def on_step(done: int, steps: int) -> None:
            model_management.throw_exception_if_processing_interrupted()
            self.bar.update_absolute(max(self.bar.current, self._ticks(len(run.world) + coming * done / steps)))

        token = _bar.set(self.bar)
        try:
            later = run.advanced(on_step, stand_ins)
            self.bar.current = max(self.bar.current, self._ticks(len(later.world)))
            changed = f". The prompt is now: {later.world.prompt}" * (later.world.prompt != run.world.prompt)
            following = later.world.following(self.first - 1)
            say(f"Frame {len(later.world)} of {self.last}{changed}" + (f". {following}" if following else ""))
            show(Image.fromarray(later.world.view))
        finally:
            _bar.reset(token)
        folders.make_room()
        return later

    def _ticks(self, frames: float) -> int:
        return round(_PARTS * (frames - self.first))


def counted(items: Iterable[Item], count: int) -> Iterator[Item]:
    """The items, with a progress bar that lets the user interrupt."""
    bar = ProgressBar(count)
    for item in items:
        yield item
        bar.update(1)


def shares() -> Callable[[float, int], None]:
    """A bar for work that tells how much of it is done, and that the user may interrupt."""
    bar = ProgressBar(_PARTS)

    def update(done: float, total: int) -> None:
        model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(round(_PARTS * done / total))

    return update


def show(image: Image.Image) -> None:
    if bar := _bar.get():
        bar.update_absolute(bar.current, preview=("JPEG", image, PREVIEW_SIDE))


def say(text: str) -> None:
    if running := get_executing_context():
        node_id = get_progress_state().dynprompt.get_display_node_id(running.node_id)
        PromptServer.instance.send_progress_text(text, node_id, PromptServer.instance.client_id)
