"""One chunk on several GPUs, by diffusers' context parallelism (Ulysses).

Each process holds the whole model and a share of the tokens. For self-attention they trade those for a share of the
heads. Only denoising is shared: the world, the VAE and the text encoder are the leader's alone.
"""

from dataclasses import replace

import torch
from diffusers import ContextParallelConfig, ParallelConfig
from diffusers.hooks import apply_context_parallel
from diffusers.models._modeling_parallel import ContextParallelInput
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh

from ...errors import InputError
from ..conditioning import Conditioning
from ..team import Team
from .backbone import DiffusersBackbone

_TOKENS = ContextParallelInput(split_dim=1, expected_dims=3)
_ANGLES = ContextParallelInput(split_dim=1, expected_dims=4, split_output=True)
_PLAN = {
    "rope": {0: _ANGLES, 1: _ANGLES},
    "vace_blocks.0": {"hidden_states": _TOKENS, "control_hidden_states": _TOKENS},
    "blocks.0": {"hidden_states": _TOKENS},
}
"""The layers at which tokens are split. diffusers has no plan for VACE, whose two branches each have a first block."""


def lead(backbone: DiffusersBackbone, team: Team) -> None:
    """Have the team's other processes, which `follow`, denoise along with this backbone from now on."""

    def hand_out(conditioning: Conditioning, texts: list[Tensor], seed: int) -> None:
        team.share((replace(conditioning, context=conditioning.context.cpu()), [text.cpu() for text in texts], seed))

    _share_tokens(backbone, team)
    backbone.before_sampling = hand_out


def follow(backbone: DiffusersBackbone, team: Team) -> None:
    """Denoise each of the leader's chunks, until it sends None."""
    _share_tokens(backbone, team)
    for conditioning, texts, seed in iter(team.share, None):
        backbone.sample(conditioning, texts, seed, lambda step, steps: None)


def _share_tokens(backbone: DiffusersBackbone, team: Team) -> None:
    """Split the tokens among the team. diffusers' `enable_parallelism` would do the same, but fails on CPUs."""
    if (heads := backbone.transformer.config.num_attention_heads) % team.size:
        raise InputError(f"The model's {heads} attention heads can't be shared evenly among {team.size} processes.")
    tokens = ContextParallelConfig(ulysses_degree=team.size, ulysses_anything=True)
    mesh = init_device_mesh(backbone.device.type, tokens.mesh_shape, mesh_dim_names=tokens.mesh_dim_names)
    config = ParallelConfig(context_parallel_config=tokens)
    config.setup(team.rank, team.size, backbone.device, mesh=mesh)

    def joined(layer: nn.Module, inputs: tuple[Tensor, ...], share: Tensor) -> Tensor:
        """Join the processes' shares of the output.

        The shares are small by now, and may differ in length, which gloo's own gathering refuses.
        """
        return torch.cat(team.gather(share.cpu()), dim=1).to(share.device)

    for transformer in backbone.transformers:
        transformer.proj_out.register_forward_hook(joined)
        for processor in transformer.attn_processors.values():
            processor._parallel_config = config
        apply_context_parallel(transformer, tokens, _PLAN)
