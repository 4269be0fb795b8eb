"""Follows the running node's wires back, to the files that its models and pictures came from."""

from pathlib import Path
from typing import Any

from comfy_execution.graph_utils import is_link
from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context

from . import folders

_MODEL_FILES = (".safetensors", ".sft", ".gguf", ".ckpt", ".pt", ".pth")


def running_inputs() -> dict[str, Any]:
    """Give the running node's inputs as its prompt has them: a widget's value, or the link of a wire."""
    return get_progress_state().dynprompt.get_node(get_executing_context().node_id)["inputs"]


def model_file(name: str = "model") -> str:
    """Name the file that a MODEL input was loaded from, through any LoRAs and patches. Empty if there is none.

    Some models differ from their siblings only in their weights and their names.
    """
    link, inputs = running_inputs().get(name), {}
    while is_link(link):
        link = (inputs := _source(link)["inputs"]).get("model")
    return next((one for one in inputs.values() if isinstance(one, str) and Path(one).suffix in _MODEL_FILES), "")


def image_file(name: str) -> Path | None:
    """Give the file of the Load Image node that is wired straight to this input, if one is."""
    source = _source(running_inputs().get(name))
    file = source["inputs"]["image"] if source.get("class_type") == "LoadImage" else None
    return folders.existing(file) if isinstance(file, str) else None


def _source(link: Any) -> dict[str, Any]:
    return get_progress_state().dynprompt.get_node(link[0]) if is_link(link) else {}
