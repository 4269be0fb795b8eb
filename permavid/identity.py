"""Telling one model from another, so that work is reused only when the same things made it."""

import hashlib
import uuid
import weakref
from contextlib import suppress
from typing import Any

_tokens: dict[int, str] = {}


def identity_of(model: object) -> Any:
    """A generator's, depth model's, editor's or captioner's own JSON-ready `identity`.

    One that states none is the same as no other object, so its work is reused only within this process.
    """
    if (stated := getattr(model, "identity", None)) is not None or model is None:
        return stated
    token = _tokens.get(id(model)) or f"{type(model).__name__} {uuid.uuid4().hex[:12]}"
    if id(model) not in _tokens:
        with suppress(TypeError):  # An object that can't be watched gets a new token each time.
            weakref.finalize(model, _tokens.pop, id(model))
            _tokens[id(model)] = token
    return token


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
