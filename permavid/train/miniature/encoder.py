"""The miniature's encoder: five fixed patterns in each cell and colour, and Wan VAE weights that compute them.

A linear encoder needs no training, runs far faster than the VAE that equals it, and gives latents that
change smoothly as the view moves, which is what a small transformer can learn.
"""

import torch
from diffusers import AutoencoderKLWan
from torch import Tensor, nn
from torch.nn import functional

from ...generation.conditioning import LATENT_CHANNELS
from ...generation.diffusers_wan.vae import WanCodec
from ...strides import WAN

GAIN = 8.0
"""The size of a latent for a signal of 1. What memory adds to a prediction then weighs as much as the unit noise."""
CHANNELS = 15
"""How many latent channels are used. Pattern p of colour c is channel 3p + c, and the sixteenth is 0."""

# Patterns are products of these two halvings, from coarse to fine.
_MEAN, _STEP = torch.tensor([0.5, 0.5]), torch.tensor([0.5, -0.5])
_STILL = (
    (_MEAN, _MEAN, 0),
    (_MEAN, _STEP, 0),
    (_STEP, _MEAN, 0),
    (_MEAN, _STEP, 1),
    (_MEAN, _MEAN, 1),
)
"""The first frame's patterns: how each runs down and across a cell's halves, and whether it steps within each too."""
_MOVING = ((_MEAN, 0), (_MEAN, 1), (_MEAN, 2), (_STEP, 0), (_STEP, 1))
"""The later frames' patterns: how each runs over the halves of four frames, and which still pattern it has."""
_FINE = (_MEAN, _STEP)
_ANCHOR = 64.0
"""The value of the constant channel that keeps the encoder's last norm linear."""
_SMALL = 2.0**-8
"""The factor that brings the patterns into the range where SiLU is straight."""


def _still_patterns() -> Tensor:
    """Build the first frame's five patterns, each of 8×8 pixels."""
    rows = [torch.kron(down, torch.kron(_MEAN, _MEAN)) for down, _, _ in _STILL]
    columns = [torch.kron(across, torch.kron(_FINE[fine], _MEAN)) for _, across, fine in _STILL]
    return torch.stack([torch.outer(*pair) for pair in zip(rows, columns, strict=True)])


_STILL_PATTERNS = GAIN * _still_patterns()[:, None]
_MOVING_PATTERNS = torch.stack([torch.kron(time, _MEAN).view(4, 1, 1) * _STILL_PATTERNS[p] for time, p in _MOVING])


def encode(clip: Tensor) -> Tensor:
    """Encode B×3×T×H×W clips by projecting each cell onto the patterns, which gives what the miniature's VAE does."""
    parts = [_project(clip[:, :, :1], _STILL_PATTERNS)]
    if clip.shape[2] > 1:
        parts.append(_project(clip[:, :, 1:], _MOVING_PATTERNS))
    return functional.pad(torch.cat(parts, dim=2), (0, 0, 0, 0, 0, 0, 0, LATENT_CHANNELS - CHANNELS))


def is_in(codec: WanCodec) -> bool:
    """Tell whether a VAE has this encoder."""
    clip = torch.rand(1, 3, 5, WAN.patch, WAN.patch, generator=torch.Generator().manual_seed(0)) * 2 - 1
    return torch.allclose(codec.encode(clip), encode(clip), atol=0.01 * GAIN)


def _project(clip: Tensor, patterns: Tensor) -> Tensor:
    (batch, _, frames, height, width), group = clip.shape, patterns.shape[1]
    cells = clip.reshape(batch, 3, frames // group, group, height // WAN.cell, WAN.cell, width // WAN.cell, WAN.cell)
    return torch.einsum("bctiyjxk,pijk->bpctyx", cells, patterns).flatten(1, 2)


@torch.no_grad()
def write_into(vae: AutoencoderKLWan) -> None:
    """Set the VAE's encoder to `encode`. Residual blocks of zeros hand their input on."""
    encoder = vae.encoder
    for parameter in (*encoder.parameters(), *vae.quant_conv.parameters()):
        parameter.zero_()
    first, second, third = (block for block in encoder.down_blocks if hasattr(block, "resample"))
    _connect(encoder.conv_in, 0, 0, _only_tap(2, 1, 1))
    _connect(first.resample[1], 0, 0, _in_space(_MEAN, _MEAN))
    for fine, across in enumerate(_FINE):
        _connect(second.resample[1], fine, 0, _in_space(_MEAN, across))
        _connect(second.time_conv, fine, fine, _in_time(_MEAN))
    for pattern, ((down, across, fine), (time, still)) in enumerate(zip(_STILL, _MOVING, strict=True)):
        _connect(third.resample[1], pattern, fine, _in_space(down, across))
        _connect(third.time_conv, pattern, still, _in_time(time))
    for block in encoder.down_blocks:
        if isinstance(shortcut := getattr(block, "conv_shortcut", None), nn.Conv3d):
            nn.init.dirac_(shortcut.weight)
    third.resample[1].bias[CHANNELS] = third.time_conv.bias[CHANNELS] = _ANCHOR
    _write_output(vae)


def _write_output(vae: AutoencoderKLWan) -> None:
    """Set the encoder's last layers to pass the patterns on.

    Beside one large constant channel the last norm is linear, and so is SiLU for the small values that it gets.
    """
    norm, channels = vae.encoder.norm_out, torch.arange(CHANNELS)
    norm.gamma[:CHANNELS] = _SMALL * _ANCHOR / norm.scale
    vae.encoder.conv_out.weight[channels, channels, 2, 1, 1] = 2 / _SMALL
    vae.quant_conv.weight[channels, channels, 0, 0, 0] = GAIN * torch.tensor(vae.config.latents_std)[:CHANNELS]
    vae.quant_conv.bias[:LATENT_CHANNELS] = torch.tensor(vae.config.latents_mean)


def _connect(conv: nn.Conv2d | nn.Conv3d, output: int, source: int, kernel: Tensor) -> None:
    """Wire the three colour channels of one pattern to those of another, through a kernel."""
    conv.weight[3 * output + torch.arange(3), 3 * source + torch.arange(3)] = kernel


def _only_tap(*position: int) -> Tensor:
    return torch.zeros(3, 3, 3).index_put_(tuple(torch.tensor(position)), torch.tensor(1.0))


def _in_space(down: Tensor, across: Tensor) -> Tensor:
    return functional.pad(torch.outer(down, across), (0, 1, 0, 1))


def _in_time(halves: Tensor) -> Tensor:
    """Make a kernel over a pair of frames. Its first tap is 0, since that lies on the frame before the pair."""
    return functional.pad(halves, (1, 0)).view(3, 1, 1)
