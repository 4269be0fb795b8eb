"""The tensors of Wan2.1-VACE and the camera adapter: their shapes, their released names and diffusers' names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

Shape = tuple[int, ...]
Part = Literal["DiT", "VACE branch", "camera adapter"]

ADAPTER_PREFIX = "control_adapter."
PACKED_RAYS = 24
"""The camera adapter's input channels: six ray coordinates for each of a latent frame's four poses."""
HEAD_SIZE = 128
SMALLEST_STOCK_WIDTH = 1536
"""The width of Wan 1.3B. A narrower model is a miniature, which needs no GPU."""
LARGE_LAYERS = re.compile(r"blocks\.\d+\.(\w+_attn\.[qkvo]|ffn\.\d|\w+_proj)\.weight$")
"""Matches the released names of the blocks' matrices. They are 98% of the weights, and all that 8 bits are used for."""

_OUTER_NAMES = {
    "time_embedding.0.": "condition_embedder.time_embedder.linear_1.",
    "time_embedding.2.": "condition_embedder.time_embedder.linear_2.",
    "text_embedding.0.": "condition_embedder.text_embedder.linear_1.",
    "text_embedding.2.": "condition_embedder.text_embedder.linear_2.",
    "time_projection.1.": "condition_embedder.time_proj.",
    "head.modulation": "scale_shift_table",
    "head.head.": "proj_out.",
}
_BLOCK_NAMES = {
    ".self_attn.": ".attn1.",
    ".cross_attn.": ".attn2.",
    ".q.": ".to_q.",
    ".k.": ".to_k.",
    ".v.": ".to_v.",
    ".o.": ".to_out.0.",
    ".norm3.": ".norm2.",
    ".ffn.0.": ".ffn.net.0.proj.",
    ".ffn.2.": ".ffn.net.2.",
    ".modulation": ".scale_shift_table",
    ".before_proj.": ".proj_in.",
    ".after_proj.": ".proj_out.",
}


@dataclass(frozen=True)
class Architecture:
    width: int
    feed_forward: int
    blocks: int
    vace_blocks: int
    text_width: int = 4096
    time_features: int = 256

    @classmethod
    def of(cls, shapes: Mapping[str, Shape]) -> Architecture:
        """Read the sizes from tensors with the released names. Raises KeyError where one of those is missing."""
        return cls(
            width=shapes["text_embedding.0.weight"][0],
            feed_forward=shapes["blocks.0.ffn.0.weight"][0],
            blocks=_count(shapes, "blocks."),
            vace_blocks=_count(shapes, "vace_blocks."),
            text_width=shapes["text_embedding.0.weight"][-1],
            time_features=shapes["time_embedding.0.weight"][-1],
        )

    @property
    def heads(self) -> int:
        return self.width // HEAD_SIZE

    @property
    def vace_layers(self) -> list[int]:
        """The blocks after which a hint is added."""
        return list(range(0, self.blocks, self.blocks // self.vace_blocks))

    def shapes(self) -> dict[str, Shape]:
        """List the shape of every tensor of the DiT and the VACE branch, by its released name."""
        width = self.width
        layers: dict[str, Shape] = {
            "patch_embedding": (width, 16, 1, 2, 2),
            "text_embedding.0": (width, self.text_width),
            "text_embedding.2": (width, width),
            "time_embedding.0": (width, self.time_features),
            "time_embedding.2": (width, width),
            "time_projection.1": (6 * width, width),
            "head.head": (64, width),
            "vace_patch_embedding": (width, 96, 1, 2, 2),
            "vace_blocks.0.before_proj": (width, width),
        } | {f"vace_blocks.{index}.after_proj": (width, width) for index in range(self.vace_blocks)}
        blocks = [f"blocks.{index}" for index in range(self.blocks)]
        blocks += [f"vace_blocks.{index}" for index in range(self.vace_blocks)]
        inner = {f"{block}.{name}": shape for block in blocks for name, shape in self._block().items()}
        return _with_biases(layers) | {"head.modulation": (1, 2, width)} | inner

    def _block(self) -> dict[str, Shape]:
        width, attentions = self.width, ("self_attn", "cross_attn")
        layers: dict[str, Shape] = {f"{name}.{role}": (width, width) for name in attentions for role in "qkvo"}
        layers |= {"norm3": (width,), "ffn.0": (self.feed_forward, width), "ffn.2": (width, self.feed_forward)}
        norms = {f"{name}.norm_{role}.weight": (width,) for name in attentions for role in "qk"}
        return {**_with_biases(layers), **norms, "modulation": (1, 6, width)}


WAN_1_3B = Architecture(width=1536, feed_forward=8960, blocks=30, vace_blocks=15)
WAN_14B = Architecture(width=5120, feed_forward=13824, blocks=40, vace_blocks=8)
"""The architecture of Wan 2.1 14B, which each of Wan 2.2's experts has too."""


def adapter_shapes(width: int) -> dict[str, Shape]:
    layers = {
        "conv": (width, PACKED_RAYS * 64, 2, 2),
        "residual_blocks.0.conv1": (width, width, 3, 3),
        "residual_blocks.0.conv2": (width, width, 3, 3),
    }
    return _with_biases({ADAPTER_PREFIX + name: shape for name, shape in layers.items()})


def part_of(name: str) -> Part:
    if name.startswith(ADAPTER_PREFIX):
        return "camera adapter"
    return "VACE branch" if name.startswith("vace_") else "DiT"


def to_diffusers(name: str) -> str:
    """Translate a tensor's released name to diffusers'. What follows a layer's name, such as `.lora_A`, is kept."""
    return _renamed(name, backwards=False)


def to_released(name: str) -> str:
    """Translate a tensor's name in diffusers to its released one. A released name stays as it is."""
    return _renamed(name, backwards=True)


def _renamed(name: str, backwards: bool) -> str:
    for ours, theirs in (_BLOCK_NAMES if "blocks." in name else _OUTER_NAMES).items():
        name = name.replace(theirs, ours) if backwards else name.replace(ours, theirs)
    return name


def _count(names: Iterable[str], prefix: str) -> int:
    return len({name.split(".")[1] for name in names if name.startswith(prefix)})


def _with_biases(layers: Mapping[str, Shape]) -> dict[str, Shape]:
    weights = {f"{name}.weight": shape for name, shape in layers.items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in layers.items()}
