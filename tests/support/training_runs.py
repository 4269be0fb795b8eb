"""Short runs of the trainer on tiny models."""

import torch
from accelerate.state import AcceleratorState, GradientState
from safetensors.torch import load_file

from permavid.train.config import load_config
from permavid.train.run import train

TINY_RUN = {
    "preset": "memory",
    "size": (32, 16),
    "frames": (5, 9),
    "references": (1, 3),
    "windows": 2,
    "history": 16,
    "steps": 2,
    "learning_rate": 1e-3,
    "warmup": 0,
    "precision": "fp32",
    "text_encoder": "none",
    "workers": 0,
    "validation_clips": 0,
}


def run(**settings):
    forget_accelerator()
    return train(load_config(settings=TINY_RUN | settings))


def forget_accelerator():
    """Accelerate holds a process to the precision of its first run."""
    AcceleratorState._reset_state(reset_partial_state=True)
    GradientState._reset_state()


def last_state(folder):
    """The float32 weights of the newest checkpoint."""
    return load_file(max((folder / "checkpoints").iterdir()) / "model.safetensors")


def same(one, other):
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)
