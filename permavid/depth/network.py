"""The whole Video Depth Anything network, built to fit a file of weights."""

import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from ..errors import InputError
from .encoder import TAPPED_BLOCKS, Encoder
from .head import Head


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
        if blocks not in TAPPED_BLOCKS or any(f"{name}.weight" not in weights for name in sized):
            raise InputError("These are not Video Depth Anything weights.")
        encoder_width, head_width, *channels = (len(weights[f"{name}.weight"]) for name in sized)
        with torch.device("meta"):
            network = cls(encoder_width, blocks, head_width, channels)
        _check_shapes(network.state_dict(), weights)
        network.load_state_dict({key: tensor.float() for key, tensor in weights.items()}, assign=True)
        return network.eval().requires_grad_(False)

    def pyramid(self, images: Tensor) -> list[Tensor]:
        """Compute all that follows from normalised (N, 3, H, W) frames one by one."""
        return self.head.reassemble(self.pretrained(images))

    def forward(self, window: Tensor) -> Tensor:
        """Give the (T, H, W) output for up to 32 normalised (T, 3, H, W) frames whose sides are multiples of 14."""
        first, second, third, fourth = self.pyramid(window)
        return self.head.finish(self.head.mix(third, fourth), first, second, window.shape[2:])[:, 0]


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
        raise InputError(f"{file}: These are not Video Depth Anything weights.")
    try:
        return Network.from_weights(weights)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _check_shapes(expected: Mapping[str, Tensor], weights: Mapping[str, Tensor]) -> None:
    faults = {
        "missing": expected.keys() - weights.keys(),
        "unknown": weights.keys() - expected.keys(),
        "misshapen": {key for key in expected.keys() & weights.keys() if expected[key].shape != weights[key].shape},
    }
    for fault, keys in faults.items():
        if keys:
            raise InputError(
                f"These are not Video Depth Anything weights. Tensors {fault}: {len(keys)}, such as {min(keys)}."
            )
