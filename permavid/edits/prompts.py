"""A video's prompt after a global edit or a grade: the same words, with the new look after them.

An editor's instruction alone describes no scene, so the old prompt stays, word for word. Only a look that was added
here for an earlier edit is ever taken away again.
"""

import re
from collections.abc import Sequence

import numpy as np

from ..media.filters import LUMA
from ..store.records import Edit

_COMMAND = re.compile(
    r"^(?:please )?(?:(?:make|let) (?:it|this|everything|the (?:scene|image|picture|photo))(?: look(?: like)?| be)?"
    r"|(?:change|turn|convert|transform|switch|set|restyle)\b.*? (?:to|into|as)|add|apply) ",
    re.IGNORECASE,
)
"""The words that turn a look into an order to an image editor, as in 'make it snow'."""
_TIMES = ("night", "dusk", "dawn", "sunset", "sunrise", "noon", "twilight", "midnight")
_LIGHTS = (*(f"at {time}" for time in _TIMES), "in daylight", "in dim light", "in warm light", "in cool light")
"""The phrases for light that are added here. Each contradicts the others."""
_NIGHT = 0.45
"""The share of its old brightness below which a picture has turned to night."""
_DIMMER = 0.8
"""The share below which it has been dimmed."""
_TINT = 0.08
"""The change of red against blue, as a logarithm, that shows as a warmer or cooler light."""
_GRAY = 2.0
"""The mean levels between a pixel's channels below which a picture has no colour."""


def renewed_prompt(
    prompt: str, instruction: str | None, before: np.ndarray, after: np.ndarray, earlier: Sequence[Edit] = ()
) -> str:
    """Add to a prompt the look that an editor's `instruction` asks for, or else the one that two pictures show.

    If one of the `earlier` edits added a phrase for the light, and this one names another light, that phrase goes.
    """
    look = _COMMAND.sub("", instruction.strip()).rstrip(". ") if instruction else _seen_look(before, after)
    look = f"at {look.lower()}" if look.lower() in _TIMES else look
    if not look:
        return prompt
    if look in _LIGHTS or _seen_look(before, after) in _LIGHTS:
        for old in (edit.recipe.prompt for edit in earlier if edit.recipe):
            if prompt in (_joined(old, light) for light in _LIGHTS) and any(edit.prompt == prompt for edit in earlier):
                return _joined(old, look)
    return _joined(prompt, look)


def _joined(prompt: str, look: str) -> str:
    return f"{prompt.rstrip('., ') or 'a scene'}, {look}"


def _seen_look(before: np.ndarray, after: np.ndarray) -> str:
    """Name the change between two pictures. The name is empty unless it is one of the few that numbers can tell."""
    old, new = (picture.mean(axis=(0, 1)) + 1 for picture in (before, after))
    brightness, warmth = (new @ LUMA) / (old @ LUMA), np.log(new[0] / new[2] * old[2] / old[0])
    if brightness < _NIGHT:
        return "at night"
    if np.ptp(after, axis=2).mean() < _GRAY < np.ptp(before, axis=2).mean():
        return "black and white"
    if brightness > 1 / _NIGHT:
        return "in daylight"
    if brightness < _DIMMER:
        return "at dusk" if abs(warmth) > _TINT else "in dim light"
    return "in warm light" if warmth > 2 * _TINT else "in cool light" if warmth < -2 * _TINT else ""
