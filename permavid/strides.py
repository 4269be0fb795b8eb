"""How a video model divides time and space, and so which lengths and sizes it takes."""

import re
from dataclasses import dataclass

from .errors import InputError

_RULE = re.compile(r"(\d{0,3})\s*[*×·x]?\s*[nk](?:\s*\+\s*(\d{1,3}))?", re.IGNORECASE)
MAX_STRIDE = 256
"""The largest frame rule or size step that is accepted. Real models have 32 at most."""


@dataclass(frozen=True)
class Strides:
    """A causal VAE packs the first frame alone and the rest in groups, so a clip has `frames`·n + 1 frames."""

    frames: int
    """Frames to each latent frame after the first."""
    cell: int
    """Pixels along each side of a latent cell."""
    patch: int
    """Pixels along each side of a token. A picture's sides are multiples of it."""
    first: int = 1
    """Frames before the first group, for the few models whose rule doesn't end in +1."""

    @classmethod
    def of(cls, rule: str, size_step: int = 16) -> "Strides":
        """Read what a model's card says: a frame rule such as `8n+1`, or `n` for any length, and a size step."""
        if not (match := _RULE.fullmatch(rule.strip())) or not 1 <= (frames := int(match[1] or 1)) <= MAX_STRIDE:
            raise InputError(f"A frame rule is written like 4n+1, 8n+1 or 17n+5, or n for any length, not {rule!r}.")
        if not 1 <= size_step <= MAX_STRIDE:
            raise InputError(f"The size step must be from 1 to {MAX_STRIDE} pixels, not {size_step}.")
        return cls(frames, size_step, size_step, int(match[2] or 0) or frames)

    @property
    def rule(self) -> str:
        return f"{self.frames}n+{self.first}"

    def fits(self, frames: int) -> bool:
        return frames == self.padded(frames)

    def padded(self, frames: int) -> int:
        """The least length that fits and holds this many frames."""
        return max(frames + -(frames - self.first) % self.frames, self.first)

    def overlap(self, frames: int) -> int:
        """The least overlap of this many frames or more: the current view, and whole groups before it."""
        return frames + -(frames - 1) % self.frames

    def latent_frames(self, frames: int) -> int:
        if not self.fits(frames):
            raise InputError(f"The model makes clips of {self.rule} frames, such as 49 or 81, not {frames}.")
        return (frames - 1) // self.frames + 1

    def snapped(self, size: tuple[float, float]) -> tuple[int, int]:
        """The nearest size that is a whole number of tokens. Pictures are stretched to it, so the lens stays."""
        width, height = (max(1, int(side / self.patch + 0.5)) * self.patch for side in size)
        return width, height


WAN = Strides(frames=4, cell=8, patch=16)
"""Wan packs four frames into a latent frame, 8×8 pixels into a latent cell, and 2×2 cells into a token."""
WAN_FPS = 16
"""The frame rate that Wan was trained at."""
