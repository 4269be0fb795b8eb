"""The miniature's transformer and adapter, with the work left out that could teach it nothing."""

from collections.abc import Mapping

import torch
from diffusers import WanVACETransformer3DModel
from torch import Tensor, nn
from torch.nn import functional

from ...generation.adapter import CameraAdapter
from ...generation.architecture import ADAPTER_PREFIX, PACKED_RAYS, Architecture, to_diffusers
from ...generation.checkpoint import Weights
from ...generation.conditioning import LATENT_CHANNELS
from ...generation.diffusers_wan.transformer import new_transformer
from ...strides import WAN
from ..denoiser import Denoiser

ARCHITECTURE = Architecture(width=128, feed_forward=256, blocks=6, vace_blocks=1)
"""The size of both miniatures.

With one VACE block, the references pass through every later block, which is the most depth for the cost.
"""
_SCALE = 0.35
"""The factor on the velocity within a token of a miniature that starts by copying."""
_ANCHOR = 1.0
"""The constant in the other half of such a token, which keeps the head's norm from varying much."""
_SPREAD = 0.9
"""The standard deviation of a typical token there, which the head's norm divides it by."""


class Miniature(Denoiser):
    """The tiny Wan-VACE that trains on a CPU. It reads no text: cross-attention has weights of zero, and is skipped."""

    rays_per_cell = 1

    def __init__(self, dtype: torch.dtype, posed_references: bool, warps: bool, weights: Weights | None) -> None:
        """It takes over any `weights` of a saved miniature, whose adapter reads a ray for every pixel."""
        transformer = new_transformer(ARCHITECTURE)
        _zero(transformer.condition_embedder.text_embedder)
        for block in (*transformer.blocks, *transformer.vace_blocks):
            _zero(block.norm2)
            _zero(block.attn2)
            block.attn2.set_processor(lambda attention, tokens, *args, **kwargs: tokens.new_zeros(()))
        if warps:
            start_by_copying(transformer)
        super().__init__(transformer, None if warps else _CellAdapter(ARCHITECTURE.width), dtype, posed_references)
        if weights:
            transformer.load_state_dict({to_diffusers(name): x for name, x in weights.state_dict().items()})
        if weights and self.adapter and (adapter := weights.load_adapter()):
            state = adapter.float().state_dict()
            state["conv.weight"] = state["conv.weight"].unflatten(1, (PACKED_RAYS, -1)).sum(dim=2)
            self.adapter.load_state_dict(state)

    def released(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Give the weights as an ordinary checkpoint holds them.

        The full adapter reads a ray for every pixel. It gets the mean of the four at each cell's centre.
        """
        tensors, name = super().released(state), f"{ADAPTER_PREFIX}conv.weight"
        if not self.adapter:
            return tensors
        centre = functional.pad(tensors[name].new_full((2, 2), 0.25), [WAN.cell // 2 - 1] * 4)
        return tensors | {name: (tensors[name][:, :, None] * centre.view(-1, 1, 1)).flatten(1, 2)}


class _CellAdapter(nn.Module):
    """The camera adapter on one ray a cell. On all 64 it would cost as much as the transformer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(PACKED_RAYS, width, kernel_size=2, stride=2)
        self.residual_blocks = CameraAdapter.silent(width).residual_blocks

    def forward(self, rays: Tensor, references: int) -> Tensor:
        frames = rays.transpose(1, 2).flatten(0, 1)
        features = self.residual_blocks[0](self.conv(torch.cat([torch.zeros_like(frames[:1]), frames])))
        blank = features[:1].expand(len(rays), references, -1, -1, -1)
        return torch.cat([blank, features[1:].unflatten(0, (len(rays), -1))], dim=1).transpose(1, 2)


@torch.no_grad()
def _zero(module: nn.Module) -> None:
    for parameter in module.requires_grad_(False).parameters():
        parameter.zero_()


@torch.no_grad()
def start_by_copying(transformer: WanVACETransformer3DModel) -> None:
    """Set the weights so that an untrained miniature already gives back what its control video keeps.

    From pure noise, the right velocity is the noise less the clean latents, and where the video is kept, those are the
    inactive latents. Half of a token's width carries that difference to the head. The other half carries features of
    the control video, and a constant, which keeps the head's norm from varying much.
    """
    values, width = transformer.proj_out.weight.shape
    pick = _SCALE * torch.eye(values).view(values, LATENT_CHANNELS, 1, 2, 2)
    noisy, control, branch = transformer.patch_embedding, transformer.vace_patch_embedding, transformer.vace_blocks[0]
    for parameter in (*noisy.parameters(), control.weight[:values], control.bias):
        parameter.zero_()
    noisy.weight[:values] = pick / 2  # It arrives twice: by the main blocks, and in the branch's hint.
    control.weight[:values, :LATENT_CHANNELS] = -pick
    control.bias[values:] = _ANCHOR * (-1) ** torch.arange(width - values)
    for layer in (branch.proj_in, branch.proj_out):
        layer.weight[:], layer.bias[:] = torch.eye(width), 0
    for block in (*transformer.blocks, branch):
        for parameter in (*block.attn1.to_out[0].parameters(), *block.ffn.net[2].parameters()):
            parameter.zero_()
        block.scale_shift_table[0] = torch.tensor([0.0, 0, 1, 0, 0, 1])[:, None]  # Only the two gates are open.
    time = transformer.condition_embedder
    for parameter in (*time.time_embedder.linear_2.parameters(), time.time_proj.bias, transformer.scale_shift_table):
        parameter.zero_()

    # The norm takes out a token's mean. The other half's features sum to zero, so its own mean tells what to put back.
    control.weight[values:] -= control.weight[values:].mean(dim=0)
    head = torch.cat([torch.eye(values), torch.full((values, width - values), -1 / (width - values))], dim=1)
    by_place = head.view(LATENT_CHANNELS, 4, width).transpose(0, 1).flatten(0, 1)
    transformer.proj_out.weight[:], transformer.proj_out.bias[:] = by_place * _SPREAD / _SCALE, 0
