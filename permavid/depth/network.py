"""Video Depth Anything's network, under the parameter names of the official files, and built to fit such a file."""

import math
import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ..errors import InputError

PATCH = 14
"""The side, in pixels, of the patch that becomes one token."""
_HEAD_WIDTH = 64
"""The number of channels in each of the encoder's attention heads."""
_TAPPED_BLOCKS = {12: (2, 5, 8, 11), 24: (4, 11, 17, 23)}
"""The blocks whose output the head reads, by the number of blocks."""
_TRAINED_GRID = 37
"""The side, in patches, of the grid that the table of positions was trained for."""
WINDOW = 32
"""The number of frames that the temporal modules see at once."""
_TEMPORAL_HEADS = 8
"""The number of attention heads in each of them."""
_OTHER_WEIGHTS = "These are not Video Depth Anything weights."


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """Multi-head attention over the middle axis of (batch, tokens, width) tensors."""
    query, key, value = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = math.ceil(width / _HEAD_WIDTH)
        self.norm1, self.norm2 = nn.LayerNorm(width, eps=1e-6), nn.LayerNorm(width, eps=1e-6)
        self.attn = nn.ModuleDict({"qkv": nn.Linear(width, 3 * width), "proj": nn.Linear(width, width)})
        self.mlp = nn.ModuleDict({"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)})
        self.ls1, self.ls2 = (nn.ParameterDict({"gamma": nn.Parameter(torch.ones(width))}) for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.attn["qkv"](self.norm1(tokens)).chunk(3, dim=2)
        tokens = tokens + self.ls1["gamma"] * self.attn["proj"](attend(query, key, value, self.heads))
        return tokens + self.ls2["gamma"] * self.mlp["fc2"](functional.gelu(self.mlp["fc1"](self.norm2(tokens))))


class Encoder(nn.Module):
    """DINOv2. The one in transformers interpolates positions differently, and its layout changes between versions."""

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
            if number in _TAPPED_BLOCKS[len(self.blocks)]:
                maps.append(self.norm(tokens[:, 1:]).transpose(1, 2).unflatten(2, grid))
        return maps

    def _positions(self, grid: tuple[int, int]) -> Tensor:
        table = self.pos_embed[:, 1:].transpose(1, 2).unflatten(2, (_TRAINED_GRID, _TRAINED_GRID))
        if grid == (_TRAINED_GRID, _TRAINED_GRID):
            return table
        factors = tuple((side + 0.1) / _TRAINED_GRID for side in grid)  # The weights were trained with this offset.
        return functional.interpolate(table, scale_factor=factors, mode="bicubic")


def stretch(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Resize (N, C, H, W) maps to (height, width), corner on corner."""
    return functional.interpolate(maps, size=tuple(size), mode="bilinear", align_corners=True)


class TemporalAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.to_q, self.to_k, self.to_v = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.to_out = nn.Sequential(nn.Linear(width, width))
        self.pos_encoder = nn.ParameterDict({"pe": nn.Parameter(torch.zeros(1, WINDOW, width))})

    def forward(self, tracks: Tensor) -> Tensor:
        tracks = tracks + self.pos_encoder["pe"][:, : tracks.shape[1]]
        return self.to_out(attend(self.to_q(tracks), self.to_k(tracks), self.to_v(tracks), _TEMPORAL_HEADS))


class GatedLinear(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.proj = nn.Linear(width, 2 * inner)

    def forward(self, tracks: Tensor) -> Tensor:
        values, gates = self.proj(tracks).chunk(2, dim=-1)
        return values * functional.gelu(gates)


class TemporalBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_blocks = nn.ModuleList(TemporalAttention(width) for _ in range(2))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        net = nn.Sequential(GatedLinear(width, 4 * width), nn.Identity(), nn.Linear(4 * width, width))
        self.ff, self.ff_norm = nn.ModuleDict({"net": net}), nn.LayerNorm(width)

    def forward(self, tracks: Tensor) -> Tensor:
        for attention, norm in zip(self.attention_blocks, self.norms, strict=True):
            tracks = tracks + attention(norm(tracks))
        return tracks + self.ff["net"](self.ff_norm(tracks))


class TemporalTransformer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, width, eps=1e-6)
        self.proj_in, self.proj_out = nn.Linear(width, width), nn.Linear(width, width)
        self.transformer_blocks = nn.Sequential(TemporalBlock(width))

    def forward(self, maps: Tensor) -> Tensor:
        """Each place of (T, C, H, W) maps attends to itself in the other frames, a few places at a time."""
        tracks = self.norm(maps).flatten(2).permute(2, 0, 1)
        mixed = torch.cat([self.proj_out(self.transformer_blocks(self.proj_in(part))) for part in tracks.split(512)])
        return maps + mixed.permute(1, 2, 0).reshape(maps.shape)


class MotionModule(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.temporal_transformer = TemporalTransformer(width)


class ResidualUnit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.conv2(self.conv1(maps.relu()).relu())


class Fusion(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.resConfUnit1, self.resConfUnit2 = ResidualUnit(width), ResidualUnit(width)
        self.out_conv = nn.Conv2d(width, width, 1)

    def forward(self, maps: Tensor, skip: Tensor | None, size: Sequence[int]) -> Tensor:
        if skip is not None:
            maps = maps + self.resConfUnit1(skip)
        return stretch(self.out_conv(self.resConfUnit2(maps)), size)  # A 1×1 convolution commutes with resizing.


class Head(nn.Module):
    """The DPT head with its four temporal modules. Of its three stages only `mix` needs a whole window of frames."""

    def __init__(self, encoder_width: int, width: int, channels: Sequence[int]) -> None:
        super().__init__()
        self.projects = nn.ModuleList(nn.Conv2d(encoder_width, count, 1) for count in channels)
        self.resize_layers = nn.ModuleList(
            [
                nn.ConvTranspose2d(channels[0], channels[0], 4, stride=4),
                nn.ConvTranspose2d(channels[1], channels[1], 2, stride=2),
                nn.Identity(),
                nn.Conv2d(channels[3], channels[3], 3, stride=2, padding=1),
            ]
        )
        self.motion_modules = nn.ModuleList(MotionModule(count) for count in (*channels[2:], width, width))
        self.scratch = nn.ModuleDict()
        for stage, count in enumerate(channels, start=1):
            self.scratch[f"layer{stage}_rn"] = nn.Conv2d(count, width, 3, padding=1, bias=False)
            self.scratch[f"refinenet{stage}"] = Fusion(width)
        self.scratch["output_conv1"] = nn.Conv2d(width, width // 2, 3, padding=1)
        last = nn.Conv2d(width // 2, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 1, 1), nn.ReLU()
        self.scratch["output_conv2"] = nn.Sequential(*last)

    def reassemble(self, features: Sequence[Tensor]) -> list[Tensor]:
        """Turn the encoder's four maps into a pyramid, finest first. Frames are independent here."""
        layers = zip(features, self.projects, self.resize_layers, strict=True)
        return [resize(project(maps)) for maps, project, resize in layers]

    def mix(self, third: Tensor, fourth: Tensor) -> Tensor:
        """Fuse the two coarse levels of a window's frames across time."""
        third = self.scratch["layer3_rn"](self.motion_modules[0](third))
        fourth = self.scratch["layer4_rn"](self.motion_modules[1](fourth))
        fused = self.motion_modules[2](self.scratch["refinenet4"](fourth, None, third.shape[2:]))
        return self.motion_modules[3](self.scratch["refinenet3"](fused, third, [2 * side for side in third.shape[2:]]))

    def finish(self, mixed: Tensor, first: Tensor, second: Tensor, size: Sequence[int]) -> Tensor:
        """Add the pyramid's two fine levels to the `mixed` coarse ones, and give N×1×H×W depth of this `size`.

        No frame depends on another here, so a window can pass through a few frames at a time.
        """
        fused = self.scratch["refinenet2"](mixed, self.scratch["layer2_rn"](second), first.shape[2:])
        doubled = [2 * side for side in first.shape[2:]]
        fused = self.scratch["refinenet1"](fused, self.scratch["layer1_rn"](first), doubled)
        maps = stretch(self.scratch["output_conv1"](fused), size)
        with torch.autocast(maps.device.type, enabled=False):  # Half precision would leave steps in the depth.
            return self.scratch["output_conv2"](maps.float())


class Network(nn.Module):
    def __init__(self, encoder_width: int, blocks: int, head_width: int, channels: Sequence[int]) -> None:
        super().__init__()
        self.pretrained = Encoder(encoder_width, blocks)
        self.head = Head(encoder_width, head_width, channels)

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> "Network":
        """Build the network at the sizes that the tensors have. A missing, extra or misshapen tensor is an error."""
        blocks = len({key.split(".")[2] for key in weights if key.startswith("pretrained.blocks.")})
        sized = ["pretrained.norm", "head.scratch.layer1_rn", *(f"head.projects.{stage}" for stage in range(4))]
        if blocks not in _TAPPED_BLOCKS or any(f"{name}.weight" not in weights for name in sized):
            raise InputError(_OTHER_WEIGHTS)
        encoder_width, head_width, *channels = (len(weights[f"{name}.weight"]) for name in sized)
        with torch.device("meta"):
            network = cls(encoder_width, blocks, head_width, channels)
        expected = network.state_dict()
        misshapen = {key for key in expected.keys() & weights.keys() if expected[key].shape != weights[key].shape}
        faults = {"missing": expected.keys() - weights.keys(), "unknown": weights.keys() - expected.keys()}
        for fault, keys in (faults | {"misshapen": misshapen}).items():
            if keys:
                raise InputError(f"{_OTHER_WEIGHTS} Tensors {fault}: {len(keys)}, such as {min(keys)}.")
        network.load_state_dict({key: tensor.float() for key, tensor in weights.items()}, assign=True)
        return network.eval().requires_grad_(False)

    def pyramid(self, images: Tensor) -> list[Tensor]:
        """Compute all that follows from normalised (N, 3, H, W) frames one by one."""
        return self.head.reassemble(self.pretrained(images))


def read_network(file: Path) -> Network:
    """Read the weights from an official `.pth`, which is never allowed to run code, or from `.safetensors`."""
    try:
        if file.suffix.lower() == ".safetensors":
            weights = load_file(file)
        else:
            weights = torch.load(file, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, LookupError, ValueError, pickle.UnpicklingError, SafetensorError):
        raise InputError(f"{file} is damaged, or is not a plain file of weights. Download it again.") from None
    if not isinstance(weights, Mapping) or not all(isinstance(tensor, Tensor) for tensor in weights.values()):
        raise InputError(f"{file}: {_OTHER_WEIGHTS}")
    try:
        return Network.from_weights(weights)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
