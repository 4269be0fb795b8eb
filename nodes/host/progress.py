"""The running node's progress bar, its live picture and its line of text."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial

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

_bar: ContextVar[ProgressBar | None] = ContextVar("bar", default=None)


def advanced(run: Run, first: int, stand_ins: Models | None = None) -> Run:
    """Make a run's next chunk or edit, and show its newest frame. The bar counts the frames after the `first` ones."""
    bar = ProgressBar(_PARTS * max(run.last_frame - first, 1))
    made, coming = len(run.world) - first, next(run.plan.chunks(run.at), 0)
    bar.current = _PARTS * made

    def on_step(done: int, steps: int) -> None:
        model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(max(bar.current, round(_PARTS * (made + coming * done / steps))))

    token = _bar.set(bar)
    try:
        later = run.advanced(on_step, stand_ins)
        bar.current = max(bar.current, _PARTS * (len(later.world) - first))
        changed = f". The prompt is now: {later.world.prompt}" * (later.world.prompt != run.world.prompt)
        following = later.world.following(first - 1)
        say(f"Frame {len(later.world)} of {run.last_frame}{changed}" + (f". {following}" if following else ""))
        show(Image.fromarray(later.world.view))
    finally:
        _bar.reset(token)
    folders.make_room()
    return later


def shares() -> Callable[[float, int], None]:
    """A bar for work that tells how much of it is done, and that the user may interrupt."""
    bar = ProgressBar(_PARTS)

    def update(done: float, total: int) -> None:
        model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(round(_PARTS * done / total))

    return update


def stages() -> Callable[[str, int, int], None]:
    """A bar for work in named stages. A stage whose `total` is 0 can't tell how much of it is left."""
    update = shares()

    def on_progress(stage: str, done: int, total: int) -> None:
        if not (done and total):
            say(f"{stage}: step {done}" if done else stage)
        update(done if total else 0, total or 1)

    return on_progress


def ticks(count: int) -> Callable[[], None]:
    """Give a function that moves a bar on by one of so many steps, and lets the user interrupt."""
    return partial(ProgressBar(count).update, 1)


def show(image: Image.Image) -> None:
    if bar := _bar.get():
        bar.update_absolute(bar.current, preview=("JPEG", image, PREVIEW_SIDE))


def say(text: str) -> None:
    if running := get_executing_context():
        node_id = get_progress_state().dynprompt.get_display_node_id(running.node_id)
        PromptServer.instance.send_progress_text(text, node_id, PromptServer.instance.client_id)
