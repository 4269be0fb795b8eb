"""DINOv2 as Video Depth Anything runs it, under the parameter names of the official files.

The one in transformers interpolates positions differently, and its layout changes between versions.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

PATCH = 14
HEAD_WIDTH = 64
TAPPED_BLOCKS = {12: (2, 5, 8, 11), 24: (4, 11, 17, 23)}
"""The blocks whose output the head reads, by the number of blocks."""
_TRAINED_GRID = 37


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """Multi-head attention over the middle axis of (batch, tokens, width) tensors."""
    query, key, value = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = math.ceil(width / HEAD_WIDTH)
        self.norm1, self.norm2 = nn.LayerNorm(width, eps=1e-6), nn.LayerNorm(width, eps=1e-6)
        self.attn = nn.ModuleDict({"qkv": nn.Linear(width, 3 * width), "proj": nn.Linear(width, width)})
        self.mlp = nn.ModuleDict({"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)})
        self.ls1, self.ls2 = (nn.ParameterDict({"gamma": nn.Parameter(torch.ones(width))}) for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.attn["qkv"](self.norm1(tokens)).chunk(3, dim=2)
        tokens = tokens + self.ls1["gamma"] * self.attn["proj"](attend(query, key, value, self.heads))
        return tokens + self.ls2["gamma"] * self.mlp["fc2"](functional.gelu(self.mlp["fc1"](self.norm2(tokens))))


class Encoder(nn.Module):
    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width))
        self.pos_embed = nn.Parameter(torch.zeros(1, 1 + _TRAINED_GRID**2, width))
        self.mask_token = nn.Parameter(torch.zeros(1, width))  # In every official file; only pretraining reads it.
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, width, PATCH, PATCH)})
        self.blocks = nn.ModuleList(Block(width) for _ in range(blocks))
        self.norm = nn.LayerNorm(width, eps=1e-6)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Give four (N, width, H/14, W/14) feature maps for normalised (N, 3, H, W) images."""
        patches = self.patch_embed["proj"](images)
        grid = patches.shape[2], patches.shape[3]
        first = (self.cls_token + self.pos_embed[:, :1]).expand(len(images), -1, -1)
        tokens = torch.cat([first, (patches + self._positions(grid)).flatten(2).transpose(1, 2)], dim=1)
        maps = []
        for number, block in enumerate(self.blocks):
            tokens = block(tokens)
            if number in TAPPED_BLOCKS[len(self.blocks)]:
                maps.append(self.norm(tokens[:, 1:]).transpose(1, 2).unflatten(2, grid))
        return maps

    def _positions(self, grid: tuple[int, int]) -> Tensor:
        table = self.pos_embed[:, 1:].transpose(1, 2).unflatten(2, (_TRAINED_GRID, _TRAINED_GRID))
        if grid == (_TRAINED_GRID, _TRAINED_GRID):
            return table
        factors = tuple((side + 0.1) / _TRAINED_GRID for side in grid)  # The weights were trained with this offset.
        return functional.interpolate(table, scale_factor=factors, mode="bicubic")
