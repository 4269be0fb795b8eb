"""Video Depth Anything's DPT head with its four temporal modules, under the parameter names of the official files.

It is cut into three stages because only the middle one needs a whole window of frames.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .encoder import attend

WINDOW = 32
"""The number of frames that the temporal modules see at once."""
_TEMPORAL_HEADS = 8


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
        """Make the (N, 1, height, width) output from `mix` and the two fine levels. Frames are independent again."""
        fused = self.scratch["refinenet2"](mixed, self.scratch["layer2_rn"](second), first.shape[2:])
        doubled = [2 * side for side in first.shape[2:]]
        fused = self.scratch["refinenet1"](fused, self.scratch["layer1_rn"](first), doubled)
        maps = stretch(self.scratch["output_conv1"](fused), size)
        with torch.autocast(maps.device.type, enabled=False):  # Half precision would leave steps in the depth.
            return self.scratch["output_conv2"](maps.float())
