"""Full-size models with random weights, as the files that users load."""

from dataclasses import dataclass
from pathlib import Path

from diffusers import AutoencoderKLWan
from safetensors.torch import save_file

from permavid.depth.network import Network
from permavid.generation.architecture import adapter_shapes
from permavid.train.miniature.codec import save_vae

from ..speed.support.twins import random_tensors
from . import Scale


@dataclass(frozen=True)
class Files:
    model: Path
    """VACE 1.3B with a camera adapter, unless that is left out."""
    vae: Path
    depth: Path

    @classmethod
    def write(cls, folder: Path, scale: Scale, camera: bool = True) -> "Files":
        files = cls(*(folder / f"{name}.safetensors" for name in ("full", "full_vae", "full_metric_depth")))
        shapes = scale.small.shapes() | (adapter_shapes(scale.small.width) if camera else {})
        save_file(random_tensors(shapes, scale.device), files.model)
        save_vae(AutoencoderKLWan(base_dim=scale.vae_width), files.vae)
        depth = Network(*scale.depth_network)
        depth.head.scratch.output_conv2[2].bias.data.fill_(3)  # Or else the last ReLU may leave no depth at all.
        save_file(depth.state_dict(), files.depth)
        return files
