"""Reads the graph around a script node: the world that it starts from, the scripts since, its models and its takes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from comfy_execution.graph_utils import is_link
from pydantic import BaseModel

from ...permavid.camera.script import EditStep
from ...permavid.camera.trajectory import DEFAULT_MOVE_FRAMES
from ...permavid.engine.chunking import Chunking, Plan
from ...permavid.errors import InputError
from ...permavid.generation.preview import Preview
from ...permavid.store.history import Take
from ...permavid.story import Models, Run, RunSettings
from ...permavid.studio import Context, Draft
from ...permavid.studio.takes import MadeTakes
from . import folders, made
from .made import Graph
from .takes import Takes

Node = Mapping[str, Any]

_MODELS = {"generator": "generator", "depth_model": "predictor", "editor": "editor", "captioner": "captioner"}
"""For each model input of Run Script, which recipes name likewise, its field in `Models`."""
_KEEP_TAKES = ("PermaVidRunScript", "PermaVidMove")
_ONE_PICTURE = ("PermaVidStart", "PermaVidSample")
_CAMERA_STAYS = ("PermaVidEdit", "PermaVidPrompt", "PermaVidSaveWorld")


class _Widgets(BaseModel):
    script: str | None = None
    frames: int = DEFAULT_MOVE_FRAMES
    frame: int = -1
    seed: int = 0
    chunk_frames: int = 0
    match_colour: bool = True

    @classmethod
    def of(cls, node: Node) -> "_Widgets":
        """Read a node's widgets. One whose value comes over a wire keeps its default."""
        return cls(**{name: value for name, value in node["inputs"].items() if not (value is None or is_link(value))})


def draft_of(node: Node) -> Draft | None:
    """Give the script of a Run Script or Camera Script node, unless it comes over a wire."""
    widgets, path_only = _Widgets.of(node), node["class_type"] == "PermaVidCameraScript"
    lacks_world = path_only and "world" not in node["inputs"]
    return None if widgets.script is None else Draft(widgets.script, widgets.frames, path_only, lacks_world)


def context_of(graph: Graph, node_id: str, move_id: str | None) -> Context:
    """Gather what is known around a script node. `move_id` names the node that films a Camera Script's path."""
    runner = graph[move_id or node_id]
    inputs, widgets = runner["inputs"], _Widgets.of(runner)
    context = _history(graph, inputs["world"]) if "world" in inputs else Context()
    models = {socket: made.find(graph, inputs[socket]) for socket in _MODELS if socket in inputs}
    chunking = Chunking.of(models.get("generator"), widgets.chunk_frames or None)
    context = replace(context, chunking=chunking, check_edit=partial(_check_edit, has_editor="editor" in inputs))
    if runner["class_type"] not in _KEEP_TAKES or "generator" not in models or not context.world or context.earlier:
        return context
    takes = tuple(Takes.of(context.world))
    if (_source(graph, inputs["generator"]) or {}).get("class_type") == "PermaVidPreviewGenerator":
        models["generator"] = Preview()
    chosen = Models(**{_MODELS[socket]: model or _last_used(socket, takes) for socket, model in models.items()})
    settings = run_settings(widgets.seed, widgets.chunk_frames, widgets.match_colour)
    run = Run(context.world, Plan((), chunking, widgets.seed), chosen, settings)
    return replace(context, takes=MadeTakes(run, takes, models_assumed=None in models.values()))


def _last_used(kind: str, takes: tuple[Take, ...]) -> Any:
    """Stand in for a model that isn't loaded, as after a restart, with the identity that the latest take records."""
    recipes = (getattr(record, "recipe", None) for take in reversed(takes) for record in reversed(take.records))
    identities = (recipe.settings.get(kind) for recipe in recipes if recipe)
    return SimpleNamespace(identity=next((one for one in identities if one and one != Preview.identity), "unknown"))


def run_settings(seed: int, chunk_frames: int, match_colour: bool) -> RunSettings:
    chosen = chunk_frames or None
    return RunSettings(seed=seed, chunk_frames=chosen, match_colour=match_colour, folder=folders.input_folder())


def _source(graph: Graph, link: Any) -> Node | None:
    return graph.get(link[0]) if is_link(link) else None


def _history(graph: Graph, link: Any) -> Context:
    """Go back along the `world` wires to a world that has been made, and collect the moves on the way."""
    earlier: tuple[Draft, ...] = ()
    for _ in graph:
        if (world := made.find(graph, link)) is not None:
            return Context(world=world, earlier=earlier)
        if (node := _source(graph, link)) is None:
            break
        if node["class_type"] in _ONE_PICTURE:
            return Context(earlier=earlier)
        if node["class_type"] not in _CAMERA_STAYS:
            if (draft := _moves_of(graph, node)) is None:
                break
            earlier = (draft, *earlier)
        link = node["inputs"].get("world")
    return Context(earlier=earlier, known=False)


def _moves_of(graph: Graph, node: Node) -> Draft | None:
    if node["class_type"] == "PermaVidCut":
        return Draft(f"cut to frame {frame}") if (frame := _Widgets.of(node).frame) >= 0 else None
    scripted = _source(graph, node["inputs"].get("path")) if "path" in node["inputs"] else node
    return draft_of(scripted) if scripted else None


def _check_edit(step: EditStep, has_editor: bool) -> None:
    for name in step.files:
        folders.input_file(name)
    if step.prompt and not has_editor:
        raise InputError("Nothing can carry out this edit. Connect an editor to the node, or give a picture instead.")
