"""Wan 2.2's two experts: one model lays a clip out while the noise is high, and its twin finishes it.

Their files have the same tensors as Wan 2.1's, so only their names tell them apart.
"""

import re
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Literal

from ..errors import InputError

Noise = Literal["high", "low"]

BOUNDARY = 0.875
"""The high-noise expert runs while the noise level is at least this."""

_MARK = re.compile(r"(?i:high|low)(?=[ _-]?(?i:noise))|(?<![A-Za-z])(?:HIGH|LOW)(?![A-Za-z])")
_LOW = {"HIGH": "LOW", "High": "Low"}


def expert_named(model: str | Path) -> Noise | None:
    """Tell which expert a model or a LoRA is for, if its name says so."""
    marks = {mark.lower() for mark in _MARK.findall(_telling_part(model))}
    return "high" if marks == {"high"} else "low" if marks == {"low"} else None


def low_noise_twin(model: str | Path) -> str:
    """Derive the low-noise expert's file name from the high-noise expert's."""
    before, part, after = str(model).rpartition(_telling_part(model))
    return before + _MARK.sub(lambda mark: _LOW.get(mark[0], "low"), part) + after


def check_order(high_noise: str | Path, low_noise: str | Path) -> None:
    for model, wrong, place in ((high_noise, "low", "high"), (low_noise, "high", "low")):
        if expert_named(model) == wrong:
            raise InputError(f"{_telling_part(model)} is a {wrong}-noise expert, given as the {place}-noise one.")


def high_noise_steps(sigmas: Iterable[float], boundary: float = BOUNDARY) -> int:
    """Count the steps that go to the high-noise expert, with any that rounding left just under the boundary."""
    return sum(float(sigma) >= boundary - 1e-6 for sigma in sigmas)


def _telling_part(model: str | Path) -> str:
    path = PurePath(model)
    return path.parent.name if path.name.startswith("diffusion_pytorch_model") and path.parent.name else path.name
