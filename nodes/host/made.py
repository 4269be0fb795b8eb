"""Recognises a node's output by the part of the graph that made it.

The editors need the worlds that nodes have made, but ComfyUI's cache can only be asked while a prompt runs. So nodes
list their values here with the prompt that made them, for as long as the cache holds them, and `find` looks one up in
the graph as the browser now has it. `identity` names an output in a way that also holds after a restart.
"""

import json
import uuid
import weakref
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import folder_paths
from comfy_execution.graph_utils import is_link
from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context

from ...permavid.hub import fingerprint
from ...permavid.identity import digest
from .lineage import running_inputs

Graph = Mapping[str, Mapping[str, Any]]
"""Nodes by id, as in ComfyUI's API format. From the browser, None stands for an input whose value it can't tell."""
Link = list[Any]
"""The id of a node and the number of one of its outputs."""
Model = TypeVar("Model")

_values: dict[tuple[int, str], tuple[Graph, Link, weakref.ref[Any]]] = {}


def list_output(value: object) -> None:
    """List the running node's first output. A node that an expansion added stands for the one that expanded."""
    if running := get_executing_context():
        _list(value, [get_progress_state().dynprompt.get_display_node_id(running.node_id), 0])


def list_inputs(**values: object) -> None:
    """List the values that have come over the running node's links, by the names of its inputs."""
    links = running_inputs()
    for name, value in values.items():
        if value is not None and is_link(links[name]):
            _list(value, links[name])


def find(graph: Graph, link: Any) -> Any:
    """Give the latest value of an output, or None if it has not run since it or any node before it was changed."""
    for prompt, made_by, value in reversed(_values.copy().values()):
        if is_link(link) and _same(prompt, made_by, graph, link):
            return value()
    return None


def identity(node_id: str | None = None, without: Collection[str] = ()) -> str:
    """Digest the settings of a node and of all nodes before it, with the contents of the model files that they name.

    The node is the running one by default, and its inputs in `without` are left out. A node that is given lists runs
    once for each item, and has another identity each time.
    """
    running, graph = get_executing_context(), get_progress_state().dynprompt
    known: dict[str, str] = {}

    def of_node(key: str, skipped: Collection[str] = ()) -> str:
        if key not in known:
            node = graph.get_node(key)
            inputs = {
                name: [of_node(value[0]), value[1]] if is_link(value) else [value, _model_fingerprints(value)]
                for name, value in node["inputs"].items()
                if name not in skipped
            }
            try:
                text = json.dumps([node["class_type"], inputs, node.get("is_changed")], sort_keys=True, allow_nan=False)
            except (TypeError, ValueError):  # An object has no lasting name, and NaN means "always changed".
                text = uuid.uuid4().hex
            known[key] = digest(text.encode())
        return known[key]

    return f"{of_node(node_id or running.node_id, without)} {running.list_index}"


def identified(model: Model, input_name: str | None = None) -> Model:
    """Give a model that states no identity that of its node, so that its takes are found again after a restart.

    That node is the running one, or else the one that is wired to the named input of it.
    """
    if model is not None and getattr(model, "identity", None) is None:
        object.__setattr__(model, "identity", identity(running_inputs()[input_name][0] if input_name else None))
    return model


def _model_fingerprints(value: Any) -> list[str]:
    if not isinstance(value, str) or not Path(value).suffix:
        return []
    files = {folder_paths.get_full_path(kind, value) for kind in folder_paths.folder_names_and_paths}
    return sorted(fingerprint(file) for file in files if file)


def _list(value: object, link: Link) -> None:
    prompt, key = get_progress_state().dynprompt.get_original_prompt(), (id(value), link[0])
    if link[0] in prompt:
        _values.pop(key, None)
        _values[key] = prompt, link, weakref.ref(value, lambda _: _values.pop(key, None))


def _same(prompt: Graph, made_by: Link, graph: Graph, link: Link) -> bool:
    """Tell whether two outputs come from the same nodes and settings. As in ComfyUI's cache, node ids don't count."""
    pending, compared = [(made_by, link)], set()
    while pending:
        (ran, slot), (asked, asked_slot) = pending.pop()
        if slot != asked_slot or asked not in graph or prompt[ran]["class_type"] != graph[asked]["class_type"]:
            return False
        if (ran, asked) in compared:
            continue
        compared.add((ran, asked))
        before, now = prompt[ran]["inputs"], graph[asked]["inputs"]
        for name in before.keys() | now.keys():
            old, new = before.get(name), now.get(name)
            if is_link(old) and is_link(new):
                pending.append((old, new))
            elif name not in before or name not in now:
                if is_link(old) or is_link(new):
                    return False
            elif new is not None and new != old:
                return False
    return True
