"""Answers the camera editor and the footage player. Each sends the graph before its node; no route changes anything."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator
from server import PromptServer

from ...permavid.camera.script import ScriptError
from ...permavid.errors import InputError
from ...permavid.identity import identity_of
from ...permavid.studio import Course, outline, steer, survey
from ...permavid.studio.scene import encoded, picture_address, sketch, view_from
from ...permavid.studio.steering import KeyPress
from ...permavid.world import World
from . import made
from .script_context import context_of, draft_of

MAX_REQUEST_BYTES = 1_000_000
MAX_NODES = 1000
_MASK_COLOUR = (255, 40, 140, 130)
"""The RGBA colour of a mask in the player: a translucent pink, which little footage has."""

_shown: WeakValueDictionary[str, World] = WeakValueDictionary()
"""The worlds that players have been told of, by the id under which they fetch the frames."""
_viewed_takes: deque[World] = deque(maxlen=4)
"""Keeps the takes that were last opened alive. Unlike a node's world, ComfyUI's cache doesn't hold them."""


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Node(_Request):
    class_type: str
    inputs: dict[str, JsonValue]


class Question(_Request):
    """What a widget sends: its `node`, the `graph` before it, and the editor's script, key and playhead."""

    graph: dict[str, Node] = Field(max_length=MAX_NODES)
    node: str
    move: str | None = None
    """The node that films a Camera Script's path."""
    replay: str | None = None
    """The Replay node whose result a player compares with its own clip."""
    text: str = ""
    key: KeyPress | None = None
    frame: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _names_its_nodes(self) -> "Question":
        if not {self.node, self.move or self.node} <= self.graph.keys():
            raise ValueError("the graph lacks the script's node")
        return self

    @property
    def nodes(self) -> dict[str, dict[str, Any]]:
        return {key: node.model_dump() for key, node in self.graph.items()}

    def course(self, text: str | None = None) -> Course:
        graph = self.nodes
        graph[self.node]["inputs"]["script"] = self.text if text is None else text
        draft = draft_of(graph[self.node])
        assert draft
        return Course.of(draft, context_of(graph, self.node, self.move))


def register() -> None:
    routes = PromptServer.instance.routes
    answers = {"script": _script, "survey": _survey, "sketch": _sketch, "view": _view, "take": _take, "clips": _clips}
    for name, answer in answers.items():
        routes.post(f"/permavid/{name}")(partial(_respond, answer))
    for name, draw in {"frame": World.frame, "mask": _mask}.items():
        routes.get(f"/permavid/{name}")(partial(_send_picture, draw))


async def _respond(answer: Callable[[Question], Any], request: web.Request) -> web.Response:
    body = await request.clone(client_max_size=MAX_REQUEST_BYTES).read()
    try:
        return web.json_response(await asyncio.to_thread(answer, Question.model_validate_json(body)))
    except ValidationError as error:
        first = error.errors()[0]
        raise web.HTTPBadRequest(text=f"{'.'.join(map(str, first['loc'])) or 'request'}: {first['msg']}") from error
    except InputError as error:
        raise web.HTTPBadRequest(text=str(error)) from error


async def _send_picture(draw: Callable[[World, int], np.ndarray], request: web.Request) -> web.Response:
    """Send one frame of a clip. A world never changes, so the browser may keep the picture."""
    world, frame = _shown.get(request.query.get("clip", "")), request.query.get("frame", "")
    if world is None or not frame.isdecimal() or int(frame) >= len(world):
        raise web.HTTPNotFound(text="That clip is no longer in ComfyUI's cache, or has no such frame.")
    data, kind = await asyncio.to_thread(lambda: encoded(draw(world, int(frame))))
    return web.Response(body=data, content_type=kind, headers={"Cache-Control": "private, max-age=3600"})


def _script(question: Question) -> dict[str, Any]:
    """Give the script after the key, if there is one, with its outline. A key that would spoil it is refused."""
    before = course = question.course()
    if question.key:
        with suppress(ScriptError):
            course = question.course(steer(before, question.key))
    if course.mistake and not before.mistake:
        raise InputError(str(course.mistake))
    return {"text": course.draft.text} | outline(course)


def _survey(question: Question) -> dict[str, Any]:
    return survey(question.course())


def _sketch(question: Question) -> dict[str, Any] | None:
    world = question.course("").context.world
    return sketch(world) if world else None


def _view(question: Question) -> str | None:
    course = question.course()
    world, frame = course.context.world, min(question.frame, len(course.path) - 1)
    return picture_address(view_from(world, course.path[frame])) if world else None


def _take(question: Question) -> dict[str, Any] | None:
    """Describe the frames of the take that the question's key would pick."""
    course, key = question.course(), question.key
    if key and course.rolls(key.step):
        course = question.course(steer(course, key))
    if not key or key.step >= len(course.steps) or not course.made or len(course.made) <= course.joins[key.step + 1]:
        raise InputError("That take is no longer there.")
    _viewed_takes.append(course.made)
    return _described(course.made, *course.joins[key.step : key.step + 2])


def _clips(question: Question) -> dict[str, Any]:
    """Describe what a player can show: the world that comes into its node, the node's masks, and their replay."""
    graph = question.nodes
    node = graph[question.node]
    links = {
        "before": node["inputs"].get("world"),
        "masks": [question.node, 0] if node["class_type"] == "PermaVidRemove" else None,
        "after": question.replay and [question.replay, 0],
    }
    return {name: _described(made.find(graph, link)) for name, link in links.items()}


def _described(world: Any, first: int = 0, last: int | None = None) -> dict[str, Any] | None:
    if not isinstance(world, World):
        return None
    _shown[name := identity_of(world)] = world
    (width, height), last = world.size, len(world) - 1 if last is None else last
    return {"id": name, "first": first, "last": last, "fps": world.fps, "width": width, "height": height}


def _mask(world: World, frame: int) -> np.ndarray:
    return world.removed(frame)[..., None] * np.array(_MASK_COLOUR, np.uint8)
