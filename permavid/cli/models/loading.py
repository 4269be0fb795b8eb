"""Loading the models that the options name."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from .choices import generator_name, retrieval_of, sampling_of, sources_of
from .options import DEPTH_MODEL

if TYPE_CHECKING:
    from ...depth import DepthPredictor
    from ...generation.captions import QwenCaptioner
    from ...generation.editor import QwenEditor
    from ...generation.generator import Generator
    from ...generation.settings import Settings


def load_generator(args: argparse.Namespace) -> Generator:
    if args.generator == "preview":
        from ...generation.preview import Preview

        return Preview()
    from ...generation.diffusers_wan.backbone import DiffusersBackbone
    from ...generation.wan import make_generator

    backbone = DiffusersBackbone.load(
        sources_of(args), device=args.device, offload=args.offload, compile=args.compile, **sampling_of(args)
    )
    return make_generator(backbone, generator_name(args), retrieval=retrieval_of(args), depth_only=args.depth_only)


def load_predictor(args: argparse.Namespace, needed: bool = True) -> DepthPredictor | None:
    """The depth model that the user named. If they named none, the default one loads only where it is `needed`."""
    if args.depth_model == "none" or not (args.depth_model or needed):
        return None
    from ...depth import VideoDepthAnything
    from ...generation.placement import pick_device

    name, device = args.depth_model or DEPTH_MODEL, pick_device(args.device)
    return VideoDepthAnything.load(name, device=device, offload=args.offload != "none")


def load_editor(args: argparse.Namespace, needed: bool = False) -> QwenEditor | None:
    """Its weights load when it is called. If it is sure to be `needed`, they are fetched now, before any long work."""
    if args.editor == "none":
        return None
    from ...generation.editor import QwenEditor, editor_folder

    return QwenEditor(editor_folder(args.editor) if needed else args.editor, args.device)


def load_captioner(args: argparse.Namespace, needed: bool = False) -> QwenCaptioner | None:
    """As `load_editor`."""
    if args.captioner == "none":
        return None
    from ...generation.captions import QwenCaptioner, captioner_folder

    return QwenCaptioner(captioner_folder(args.captioner) if needed else args.captioner, args.device)


def trained_for(args: argparse.Namespace) -> Settings | None:
    """What the model says of itself, such as its `size` and `chunk_frames`. This may download the checkpoint."""
    if args.generator == "preview":
        return None
    from ...generation.diffusers_wan.sources import fetch_settings

    return fetch_settings(sources_of(args))
