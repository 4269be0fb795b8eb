"""Parsed options as the library's own values."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...generation.diffusers_wan.sources import ModelSources
    from ...memory import Retrieval

SAMPLING = ("steps", "cfg", "shift", "negative_prompt", "guidance_interval", "step_cache")


def generator_name(args: argparse.Namespace) -> str | None:
    """None leaves the choice to the model."""
    return args.generator or ("permavid" if args.checkpoint else "vace" if args.depth_only else None)


def sources_of(args: argparse.Namespace) -> ModelSources:
    from ...generation.diffusers_wan.sources import RELEASED, ModelSources

    alone = args.generator == "permavid" and not args.checkpoint and not args.base_model
    checkpoint = RELEASED if alone else args.checkpoint
    return ModelSources(args.base_model, checkpoint, args.vae, args.text_encoder, tuple(args.lora))


def sampling_of(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in SAMPLING if getattr(args, name) is not None}


def retrieval_of(args: argparse.Namespace) -> Retrieval:
    from ...memory import Retrieval

    return Retrieval(budget=args.references, fill=args.fill, memory=args.memory)
