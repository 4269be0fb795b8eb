"""Builds what a node shows once it has run: its note, with the library's warnings, and its pictures."""

import logging
import re
from typing import Any

from comfy_api.latest import io, ui
from comfy_execution.utils import get_executing_context
from torch import Tensor

from ...permavid.world import World
from . import made

_OPTION_HINT = re.compile(r" \((?:[^()]* )?--[a-z][^()]*\)")
"""Matches the remark in brackets by which a message of the library names an option of the command line."""


def without_options(message: str) -> str:
    """Drop a message's hints for the command line. The library names a setting as its widget does, before the hint."""
    return _OPTION_HINT.sub("", message)


class _Warnings(logging.Handler):
    """Collects what the library warns of while a node runs, since few users of ComfyUI watch its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._node: object = None
        self._messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if running := get_executing_context():
            self._node, self._messages = running, [*self.of_running_node(), without_options(record.getMessage())]

    def of_running_node(self) -> list[str]:
        return list(dict.fromkeys(self._messages)) if self._node == get_executing_context() else []


_warnings = _Warnings()
logging.getLogger(__name__.replace("nodes.host.showing", "permavid")).addHandler(_warnings)


def world_output(world: World, *others: Any, note: str = "") -> io.NodeOutput:
    """Output a new world, and let the editors and players find it. A note needs `has_intermediate_output`."""
    made.list_output(world)
    return io.NodeOutput(world, *others, ui=noted(note))


def noted(text: str = "") -> dict[str, list[str]]:
    """Put words under the node, with any warnings. Unlike progress text, they outlast a change of tabs."""
    return {"permavid_note": [text] * bool(text), "permavid_warning": _warnings.of_running_node()}


def previews(*images: Tensor) -> dict[str, list[ui.SavedResult]]:
    """Show pictures on the node. They may have different sizes."""
    return {"images": [result for image in images for result in ui.PreviewImage(image).values]}
