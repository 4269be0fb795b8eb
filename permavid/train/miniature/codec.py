"""The miniature's VAE: a fixed encoder of five patterns in each cell and colour, and a decoder trained to undo it.

A linear encoder needs no training, runs far faster than the Wan VAE whose weights are set to equal it, and gives
latents that change smoothly as the view moves, which is what a small transformer can learn.
"""

import copy
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch
from diffusers import AutoencoderKLWan
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from ...generation.conditioning import LATENT_CHANNELS
from ...generation.diffusers_wan.vae import WanCodec
from ...strides import WAN
from ..folder import write_tensors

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
_ENCODER_ANCHOR = 64.0
"""The value of the constant channel that keeps the encoder's last norm linear."""
_SMALL = 2.0**-8
"""The factor that brings the patterns into the range where SiLU is straight."""

WIDTH = 6
"""The VAE's base width, which is enough for its layers to carry the encoder's patterns in three colours."""
_CLIPS_PER_STEP = 4
"""The size of the decoder's batches."""
_LEARNING_RATE = 2e-3
"""The decoder's highest rate, from which it falls to 0."""
_DECODER_ANCHOR = 8.0
"""The value of the constant channel that keeps the decoder's last norm linear."""
_BEND = 0.25
"""The gain of that norm, small enough for the SiLU after it to be nearly straight."""
_JITTER = 0.06
"""The noise that is added to the latents while the decoder trains, since generated ones are never exact."""
_WAN_NAMES = {
    "mid_block.attentions.0": "middle.1",
    "down_blocks": "downsamples",
    ".norm1.": ".residual.0.",
    ".conv1.": ".residual.2.",
    ".norm2.": ".residual.3.",
    ".conv2.": ".residual.6.",
    "conv_shortcut": "shortcut",
    "norm_out": "head.0",
    "conv_out": "head.2",
    "conv_in": "conv1",
    "post_quant_conv": "conv2",
    "quant_conv": "conv1",
}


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


def has_fixed_encoder(codec: WanCodec) -> bool:
    """Tell whether a VAE encodes as `encode` does."""
    clip = torch.rand(1, 3, 5, WAN.patch, WAN.patch, generator=torch.Generator().manual_seed(0)) * 2 - 1
    return torch.allclose(codec.encode(clip), encode(clip), atol=0.01 * GAIN)


def _project(clip: Tensor, patterns: Tensor) -> Tensor:
    (batch, _, frames, height, width), group = clip.shape, patterns.shape[1]
    cells = clip.reshape(batch, 3, frames // group, group, height // WAN.cell, WAN.cell, width // WAN.cell, WAN.cell)
    return torch.einsum("bctiyjxk,pijk->bpctyx", cells, patterns).flatten(1, 2)


def _set_encoder(vae: AutoencoderKLWan) -> None:
    """Set the VAE's encoder to `encode`. Residual blocks of zeros hand their input on."""
    encoder = vae.encoder
    for parameter in (*encoder.parameters(), *vae.quant_conv.parameters()):
        parameter.zero_()
    first, second, third = (block for block in encoder.down_blocks if hasattr(block, "resample"))
    _connect(encoder.conv_in, 0, 0, functional.pad(torch.ones(1, 1, 1), (1, 1, 1, 1, 2, 0)))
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
    third.resample[1].bias[CHANNELS] = third.time_conv.bias[CHANNELS] = _ENCODER_ANCHOR

    # Beside one large constant channel the last norm is linear, and so is SiLU for the small values that it gets.
    norm, channels = encoder.norm_out, torch.arange(CHANNELS)
    norm.gamma[:CHANNELS] = _SMALL * _ENCODER_ANCHOR / norm.scale
    encoder.conv_out.weight[channels, channels, 2, 1, 1] = 2 / _SMALL
    vae.quant_conv.weight[channels, channels, 0, 0, 0] = GAIN * torch.tensor(vae.config.latents_std)[:CHANNELS]
    vae.quant_conv.bias[:LATENT_CHANNELS] = torch.tensor(vae.config.latents_mean)


def _connect(conv: nn.Conv2d | nn.Conv3d, output: int, source: int, kernel: Tensor) -> None:
    """Wire the three colour channels of one pattern to those of another, through a kernel."""
    conv.weight[3 * output + torch.arange(3), 3 * source + torch.arange(3)] = kernel


def _in_space(down: Tensor, across: Tensor) -> Tensor:
    return functional.pad(torch.outer(down, across), (0, 1, 0, 1))


def _in_time(halves: Tensor) -> Tensor:
    """Make a kernel over a pair of frames. Its first tap is 0, since that lies on the frame before the pair."""
    return functional.pad(halves, (1, 0)).view(3, 1, 1)


def train_vae(clips: Iterator[Tensor], steps: int) -> AutoencoderKLWan:
    """Train the miniature's decoder for so many steps, on an endless series of 1×3×T×H×W clips."""
    from pytorch_optimizer import SOAP  # It is slow to import, and only a miniature needs it.

    vae = _new_vae()
    lean = _without_fine_blocks(vae)
    mean, deviation = _statistics(vae)
    optimizer = SOAP(lean.decoder.parameters(), weight_decay=0, precondition_frequency=20)
    for step in trange(steps, desc="Decoder", disable=None):
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min((step + 1) / 20, 1 - step / steps)
        batch = torch.cat(list(islice(clips, _CLIPS_PER_STEP)))
        latents = encode(batch)
        decoded = lean.decode((latents + _JITTER * torch.randn_like(latents)) * deviation + mean).sample
        functional.smooth_l1_loss(decoded, batch, beta=0.1).backward()
        optimizer.step()
        optimizer.zero_grad()
    vae.load_state_dict(lean.state_dict(), strict=False)
    return vae


def save_vae(vae: AutoencoderKLWan, file: Path) -> None:
    """Save a VAE under Wan's own key names, which ComfyUI loads too."""
    write_tensors(file, {_wan_name(name): tensor for name, tensor in vae.state_dict().items()})


@torch.no_grad()
def _new_vae() -> AutoencoderKLWan:
    vae = AutoencoderKLWan(base_dim=WIDTH).eval()
    _set_encoder(vae)
    mean, deviation = (values.flatten() for values in _statistics(vae))
    scale = torch.tensor([1.0] * 3 + [2.0] * (CHANNELS - 3) + [0.0]) / (deviation * GAIN)
    vae.post_quant_conv.weight[:, :, 0, 0, 0], vae.post_quant_conv.bias[:] = scale.diag(), -mean * scale
    vae.post_quant_conv.requires_grad_(False)
    _show_cell_colours(vae)
    return vae


def _show_cell_colours(vae: AutoencoderKLWan) -> None:
    """Start the decoder as an enlargement of each cell's mean colour, with every layer near the identity."""
    decoder = vae.decoder
    for name, parameter in decoder.named_parameters():
        layer, _, role = name.rpartition(".")
        if role == "gamma" or layer.endswith(("conv1", "to_qkv")):
            continue
        if role == "bias" or layer.endswith(("conv2", "proj")):
            parameter.zero_()
            continue
        identity = torch.eye(*parameter.shape[:2])
        if layer.endswith("time_conv"):  # Its output is two frames.
            identity = identity + identity.roll(parameter.shape[1], 0)
        centre = parameter.mul_(0.05)[..., parameter.shape[-2] // 2, parameter.shape[-1] // 2]
        (centre[..., -1] if centre.dim() == 3 else centre).add_(identity)
    # A large constant channel keeps the last norm from taking out brightness, and the norm's gain keeps SiLU straight.
    decoder.up_blocks[2].upsamplers[0].resample[1].bias[-1] = _DECODER_ANCHOR
    decoder.norm_out.gamma.fill_(_BEND * _DECODER_ANCHOR / decoder.norm_out.scale)[-1] = 0
    decoder.conv_out.weight.mul_(2 / _BEND)


def _without_fine_blocks(vae: AutoencoderKLWan) -> AutoencoderKLWan:
    """Copy a VAE without the blocks that are not worth training.

    Residual blocks at the finer resolutions take most of the time and add little, so they stay the identity.
    """
    lean = copy.deepcopy(vae)
    for block, kept in zip(lean.decoder.up_blocks, (3, 1, 0, 0), strict=True):
        block.resnets = nn.ModuleList(block.resnets[:kept])
    return lean


def _statistics(vae: AutoencoderKLWan) -> tuple[Tensor, Tensor]:
    mean, deviation = torch.tensor([vae.config.latents_mean, vae.config.latents_std]).view(2, -1, 1, 1, 1)
    return mean, deviation


def _wan_name(name: str) -> str:
    name = re.sub(r"up_blocks\.(\d)\.resnets\.(\d)", lambda at: f"upsamples.{4 * int(at[1]) + int(at[2])}", name)
    name = re.sub(r"up_blocks\.(\d)\.upsamplers\.0", lambda at: f"upsamples.{4 * int(at[1]) + 3}", name)
    name = re.sub(r"mid_block\.resnets\.(\d)", lambda at: f"middle.{2 * int(at[1])}", name)
    for diffusers_name, wan_name in _WAN_NAMES.items():
        name = name.replace(diffusers_name, wan_name)
    return name
