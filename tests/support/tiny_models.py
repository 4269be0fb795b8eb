"""Tiny models with random weights, built from the real classes and saved as the real ones are."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from permavid.camera import CameraPath
from permavid.generation.architecture import Architecture, adapter_shapes

GOLDEN = Path(__file__).parents[1] / "golden"
GOLDEN_CHECKPOINT = GOLDEN / "tiny_permavid.safetensors"
GOLDEN_BRANCH = GOLDEN / "tiny_vace_branch.safetensors"
TINY = Architecture(width=128, feed_forward=64, blocks=2, vace_blocks=1)


class StandInCodec:
    """The golden data's stand-in for the VAE. It counts the frames that it encodes."""

    gain = (1 + torch.arange(16) / 16).view(16, 1, 1, 1)
    offset = ((torch.arange(16) + 1) / 32).view(16, 1, 1, 1)

    def __init__(self):
        self.encoded = []

    def encode(self, clip):
        self.encoded.append(clip.shape[2])
        padded = torch.cat([clip[:, :, :1]] * 3 + [clip], dim=2)
        return torch.nn.functional.avg_pool3d(padded, (4, 8, 8))[:, torch.arange(16) % 3] * self.gain + self.offset

    def decode(self, latents):
        colour = ((latents - self.offset) / self.gain)[:, :3]
        return torch.nn.functional.interpolate(colour, scale_factor=(4, 8, 8))[:, :, 3:].clamp(-1, 1)


def golden_path(io):
    """The poses of `model_io.safetensors`, with the lens fitted to its size as the authors fit it."""
    rows, (height, width) = io["rows"].numpy(), io["plucker"].shape[-2:]
    world_to_camera = np.hstack([rows[:, 7:], np.tile([0, 0, 0, 1], (len(rows), 1))]).reshape(-1, 4, 4)
    return CameraPath(np.linalg.inv(world_to_camera), rows[:, 1:5]).fitted(width / height)


def random_tensors(architecture=TINY, *, adapter=False, seed=0):
    """A whole model under the released names."""
    generator = torch.Generator().manual_seed(seed)
    shapes = architecture.shapes() | (adapter_shapes(architecture.width) if adapter else {})
    return {name: (torch.randn(shape, generator=generator) * 0.05).bfloat16() for name, shape in shapes.items()}


def write_base(folder):
    """A whole stock VACE in diffusers' layout, with the golden weights: `--base-model` for `GOLDEN_CHECKPOINT`."""
    from permavid.generation.checkpoint import read_weights
    from permavid.generation.diffusers_wan.transformer import load_transformer

    folder = Path(folder)
    transformer = load_transformer(read_weights(GOLDEN_BRANCH, GOLDEN_CHECKPOINT))
    transformer.save_pretrained(folder / "transformer", max_shard_size="1MB")
    tiny_vae().save_pretrained(folder / "vae")
    write_text_encoder(folder, transformer.config.text_dim)
    return folder


def write_stock_file(file):
    """The golden weights without the camera adapter, as ComfyUI's file for stock VACE has them."""
    tensors = load_file(GOLDEN_CHECKPOINT) | load_file(GOLDEN_BRANCH)
    save_file({name: tensor for name, tensor in tensors.items() if "control_adapter" not in name}, file)
    return Path(file)


def tiny_vae(width=2):
    from diffusers import AutoencoderKLWan

    with torch.random.fork_rng():
        torch.manual_seed(0)
        return AutoencoderKLWan(base_dim=width).eval()


def write_vae_file(file, vae=None):
    """A VAE under Wan's own key names, which ComfyUI loads too."""
    from permavid.train.miniature.codec import save_vae

    save_vae(vae or tiny_vae(), Path(file))
    return Path(file)


def write_text_encoder(folder, width=4096):
    from transformers import T5Tokenizer, UMT5Config, UMT5EncoderModel

    pieces = ["<pad>", "</s>", "<unk>", "▁", *"abcdefghijklmnopqrstuvwxyz,."]
    T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0).save_pretrained(Path(folder) / "tokenizer")
    config = UMT5Config(vocab_size=len(pieces), d_model=width, d_kv=4, d_ff=4, num_layers=1, num_heads=1)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        UMT5EncoderModel(config).save_pretrained(Path(folder) / "text_encoder")
    return Path(folder)
