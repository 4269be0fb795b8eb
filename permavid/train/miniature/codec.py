"""The miniature's VAE: the fixed encoder, and a decoder trained to undo it."""

import copy
import re
from collections.abc import Iterable
from pathlib import Path

import torch
from diffusers import AutoencoderKLWan
from pytorch_optimizer import SOAP
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from ..results import write_tensors
from . import encoder

WIDTH = 6
"""The VAE's base width, which is enough for its layers to carry the encoder's patterns in three colours."""
CLIPS_PER_STEP = 4
_LEARNING_RATE = 2e-3
_ANCHOR = 8.0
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


def train_vae(batches: Iterable[Tensor], steps: int) -> AutoencoderKLWan:
    """Train the miniature's decoder on `steps` batches of B×3×T×H×W clips."""
    vae = _new_vae()
    lean = _without_fine_blocks(vae)
    mean, deviation = _statistics(vae)
    optimizer = SOAP(lean.decoder.parameters(), weight_decay=0, precondition_frequency=20)
    for step, clips in enumerate(tqdm(batches, "Decoder", steps, disable=None)):
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min((step + 1) / 20, 1 - step / steps)
        latents = encoder.encode(clips)
        decoded = lean.decode((latents + _JITTER * torch.randn_like(latents)) * deviation + mean).sample
        functional.smooth_l1_loss(decoded, clips, beta=0.1).backward()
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
    encoder.write_into(vae)
    mean, deviation = (values.flatten() for values in _statistics(vae))
    scale = torch.tensor([1.0] * 3 + [2.0] * (encoder.CHANNELS - 3) + [0.0]) / (deviation * encoder.GAIN)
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
    decoder.up_blocks[2].upsamplers[0].resample[1].bias[-1] = _ANCHOR
    decoder.norm_out.gamma.fill_(_BEND * _ANCHOR / decoder.norm_out.scale)[-1] = 0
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
