"""Video Depth Anything weights drawn by the rule that the golden outputs were made with."""

import json
import zlib

import numpy as np
import torch
from safetensors.torch import save_file

from permavid.depth.network import Network


def official_shapes(golden, size="vits"):
    return json.loads((golden / "video-depth-keys.json").read_text())[size]


def tiny_shapes():
    with torch.device("meta"):
        network = Network(encoder_width=16, blocks=12, head_width=32, channels=(8, 8, 32, 32))
    return {key: tuple(tensor.shape) for key, tensor in network.state_dict().items()}


def random_weights(shapes):
    return {key: torch.from_numpy(_draw(key, shape).astype(np.float32)) for key, shape in shapes.items()}


def write_tiny_depth_model(file):
    """A 1 MB model for `VideoDepthAnything.load`, as .pth or .safetensors. It is metric if its name says so."""
    (save_file if file.suffix == ".safetensors" else torch.save)(random_weights(tiny_shapes()), file)
    return file


def _draw(key, shape):
    if key.endswith("pos_encoder.pe"):
        angles = np.arange(shape[1])[:, None] * 10000.0 ** (-np.arange(0, shape[2], 2) / shape[2])
        return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(shape)
    z = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(shape)
    if len(shape) == 1:
        return 0.02 * z if key.endswith(".bias") else 1 + 0.1 * z
    if not key.endswith(".weight"):
        return 0.3 * z
    z /= np.sqrt(np.prod(shape[1:]))
    return np.abs(z) if key == "head.scratch.output_conv2.2.weight" else z
