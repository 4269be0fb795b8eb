"""Refusing mistakes in the model options before any long work."""

from ...errors import InputError
from ...hub import is_local, locate
from .options import ModelOptions


def check_models(options: ModelOptions, edits_by_prompt: bool = False, sure_to_load: bool = True) -> None:
    """Refuse bad settings, bad local files and a machine that is too small. Nothing is downloaded or loaded.

    Any machine will do for a video model that is not yet `sure_to_load`.
    """
    from ...depth.models import MODELS, locate_model
    from ...generation.captions import captioner_folder
    from ...generation.editor import editor_folder

    if (depth := options.depth_model) and is_local(depth) and depth != "none" and depth.lower() not in MODELS:
        locate_model(depth)
    for model, folder in ((options.editor, editor_folder), (options.captioner, captioner_folder)):
        if model != "none" and is_local(model):
            folder(model)
    if options.segmenter not in (None, "none") and is_local(str(options.segmenter)):
        locate(str(options.segmenter), "config.json")
    if options.save_control and options.save_control.is_file():
        raise InputError(f"--save-control takes a folder, and {options.save_control} is a file.")
    editor = options.editor if edits_by_prompt and options.editor != "none" else None
    if options.generator != "preview":
        _check_wan(options, editor, sure_to_load)
    elif editor or options.device != "auto":
        from ...generation.diffusers_wan.machine import check_machine

        check_machine(None, None, options.device, options.offload, editor)


def _check_wan(options: ModelOptions, editor: str | None, sure_to_load: bool) -> None:
    from ...generation.control import check_overlap
    from ...generation.diffusers_wan.machine import check_machine
    from ...generation.diffusers_wan.sources import check_local, local_checkpoint
    from ...generation.placement import pick_device
    from ...generation.sampling import Sampling
    from ...generation.wan import require_camera

    _ = options.retrieval, Sampling(**options.sampling), pick_device(options.device)  # Each checks its own values.
    check_overlap(options.overlap)
    sources = options.sources
    weights = check_local(sources)
    if options.generator_name == "permavid":
        if weights:
            require_camera(bool(weights.adapter))
        elif header := local_checkpoint(sources.checkpoint):
            require_camera(bool(header.part("camera adapter")))
        else:
            require_camera(sources.checkpoint is not None)
        if options.depth_only:
            raise InputError("--depth-only is a mode of the vace generator. Add --generator vace, or leave it out.")
    if sure_to_load:
        check_machine(sources, weights, options.device, options.offload, editor)
