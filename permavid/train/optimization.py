"""The optimizer and its learning rate."""

from collections.abc import Sequence

import torch
from torch import nn

from .config import Config


def make_optimizer(parameters: Sequence[nn.Parameter], config: Config) -> torch.optim.Optimizer:
    if config.optimizer == "adamw":
        return torch.optim.AdamW(parameters, config.learning_rate, weight_decay=config.weight_decay)
    from pytorch_optimizer import SOAP

    return SOAP(
        parameters,
        config.learning_rate,
        (0.95, 0.99),
        weight_decay=config.weight_decay,
        precondition_frequency=25,
        max_precondition_dim=256,
    )


def learning_rate(config: Config, step: int) -> float:
    """Up in a straight line for `warmup` steps, level, then down towards 0 over the last `cooldown` of the run."""
    rising = (step + 1) / (config.warmup + 1)
    falling = (1 - step / config.steps) / config.cooldown if config.cooldown else 1
    return config.learning_rate * min(rising, falling, 1)
