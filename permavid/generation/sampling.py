"""Wan's noise schedule, and the sampler settings that each kind of model is run with."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from .settings import Settings

NEGATIVE_PROMPT = (
    "色调艳丽，过曝，静态，细节模糊不清，字幕，风格，作品，画作，画面，静止，整体发灰，最差质量，低质量，"
    "JPEG压缩残留，丑陋的，残缺的，多余的手指，画得不好的手部，画得不好的脸部，畸形的，毁容的，形态畸形的肢体，"
    "手指融合，静止不动的画面，杂乱的背景，三条腿，背景人很多，倒着走"
)
"""The list of faults that Wan's authors give as the negative prompt."""
NOISE_LEVELS = 1000
TEXT_TOKENS = 512
"""Every prompt is padded with zeros to this length, and attention is not masked."""


@dataclass(frozen=True)
class Sampling:
    """The settings of the denoising loop. The defaults are those of PermaVid's authors."""

    steps: int = 50
    cfg: float = 5.0
    """At 1 the negative pass is skipped."""
    shift: float = 5.0
    negative_prompt: str = NEGATIVE_PROMPT
    guidance_interval: tuple[float, float] = (0.0, 1.0)
    """The part of the steps that is guided. Less than all is faster, and approximate."""
    step_cache: float = 0.0
    """The threshold of diffusers' first-block cache. Above 0 is faster, and approximate."""
    sampler: str = "euler"
    """The solver, by ComfyUI's name for it: `euler`, `uni_pc` or `lcm`."""

    def __post_init__(self) -> None:
        if not 1 <= self.steps <= NOISE_LEVELS:
            raise InputError(f"Steps must be from 1 to {NOISE_LEVELS}, not {self.steps}.")
        for name, value in (("CFG", self.cfg), ("The step cache's threshold", self.step_cache)):
            if not 0 <= value < math.inf:
                raise InputError(f"{name} must be 0 or more, not {value}.")
        if self.sampler not in ("euler", "uni_pc", "lcm"):
            raise InputError(f"The sampler is euler, uni_pc or lcm, not {self.sampler!r}.")
        if not 0 < self.shift < math.inf:
            raise InputError(f"The shift must be above 0, not {self.shift}.")
        if not 0 <= self.guidance_interval[0] <= self.guidance_interval[1] <= 1:
            raise InputError(f"The guidance interval must rise within 0 to 1, which {self.guidance_interval} doesn't.")

    @property
    def identity(self) -> dict[str, Any]:
        negative = "Wan's own" if self.negative_prompt == NEGATIVE_PROMPT else self.negative_prompt
        return asdict(self) | {"negative_prompt": negative, "guidance_interval": list(self.guidance_interval)}

    def guides(self, step: int) -> bool:
        start, end = self.guidance_interval
        return self.cfg != 1 and start <= step / self.steps < end


STOCK = Sampling(steps=20, cfg=6.0, shift=8.0, sampler="uni_pc")
"""The recipe of ComfyUI's own templates for Wan 2.1 VACE, and so the one that most of its users run."""
TWO_EXPERTS = Sampling(shift=12.0)
"""The recipe of VACE-Fun's authors. Its shift gives each expert a fair share of the steps."""


def usual_sampling(settings: Settings, has_camera: bool, experts: int) -> Sampling:
    """Choose a model's default sampling: what its checkpoint states, and else the recipe for its kind.

    The command line and the nodes both ask here. A checkpoint that states its steps was tried with Euler's method.
    """
    usual = TWO_EXPERTS if experts > 1 else Sampling() if has_camera or settings.steps else STOCK
    return replace(usual, **settings.model_dump(include={"steps", "cfg", "shift"}, exclude_none=True))


def sigmas(steps: int, shift: float) -> Tensor:
    """List the steps + 1 noise levels of a schedule, from 1 down to 0. A larger shift stays longer at high noise."""
    even = torch.linspace(1, 0, steps + 1)
    return shift * even / (1 + (shift - 1) * even)


def model_timestep(sigma: Tensor, dtype: torch.dtype) -> Tensor:
    """Turn a noise level into Wan's timestep, 1000σ. In bf16 it is rounded, as the released weights saw it."""
    timestep = sigma.float() * NOISE_LEVELS
    return timestep.bfloat16().float() if dtype == torch.bfloat16 else timestep
