"""Refusing mistakes in the model options before any long work."""

import argparse

from ...errors import InputError
from ...hub import is_local, locate
from .choices import generator_name, retrieval_of, sampling_of, sources_of


def check_models(args: argparse.Namespace) -> None:
    """Refuse bad settings and bad local files. Nothing is downloaded, and no weights are loaded."""
    if args.depth_model and is_local(args.depth_model):
        _check_depth_model(args.depth_model)
    for model in (args.editor, args.captioner):
        if model != "none" and is_local(model):
            locate(model)
    if args.generator != "preview" or args.device != "auto":
        from ...generation.placement import pick_device

        pick_device(args.device)
    if args.generator != "preview":
        _check_wan(args)


def _check_wan(args: argparse.Namespace) -> None:
    from ...generation.diffusers_wan.sources import check_local
    from ...generation.sampling import Sampling
    from ...generation.wan import require_camera

    retrieval_of(args)
    Sampling(**sampling_of(args))
    sources = sources_of(args)
    weights = check_local(sources)
    if generator_name(args) == "permavid":
        require_camera(bool(weights.adapter) if weights else sources.checkpoint is not None)
        if args.depth_only:
            raise InputError("--depth-only is a mode of the vace generator. Add --generator vace, or leave it out.")


def _check_depth_model(name: str) -> None:
    from ...depth.models import MODELS, locate_model

    if name != "none" and name.lower() not in MODELS:
        locate_model(name)
