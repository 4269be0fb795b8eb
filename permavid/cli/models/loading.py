"""Loading the models that the options name."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .options import DEPTH_MODEL, ModelOptions

if TYPE_CHECKING:
    from ...depth import DepthPredictor
    from ...generation.captions import QwenCaptioner
    from ...generation.diffusers_wan.backbone import DiffusersBackbone
    from ...generation.editor import QwenEditor
    from ...generation.generator import Generator
    from ...generation.settings import Settings
    from ...story.checks import Abilities
    from ...tracking.segmenter import Sam

_VIDEO_MODEL_BYTES = 44e9
"""The room that Wan 14B needs to sample. A larger depth model stays on a card that has this much free beside it."""


def abilities(options: ModelOptions, lacks_depth: bool) -> Abilities:
    """Tell from the options alone what the models will be able to do, so that a script is checked before they load.

    Whether a named base model has a camera adapter shows only when it is loaded.
    """
    from ...story.checks import Abilities

    name = options.generator_name or (None if options.base_model else "vace")
    predicts = _uses_predictor(options, lacks_depth or name != "preview")
    return Abilities(name == "vace", predicts, options.editor != "none")


def _uses_predictor(options: ModelOptions, needed: bool) -> bool:
    return options.depth_model != "none" and bool(options.depth_model or needed)


def load_generator(options: ModelOptions) -> Generator:
    if not options.save_control:
        return _generator(options)
    from ...generation.wan import SavingControl

    return SavingControl(_generator(options), options.save_control)


def _generator(options: ModelOptions) -> Generator:
    if options.generator == "preview":
        from ...generation.preview import Preview

        return Preview()
    from ...generation.wan import make_generator

    backbone = load_backbone(options)
    if options.team:
        from ...generation.diffusers_wan.parallel import lead

        options.team.share(replace(options, team=None))  # Only now, so that the others find the files downloaded.
        lead(backbone, options.team)
    return make_generator(
        backbone,
        options.generator_name,
        retrieval=options.retrieval,
        depth_only=options.depth_only,
        overlap=options.overlap,
    )


def load_backbone(options: ModelOptions) -> DiffusersBackbone:
    from ...generation.diffusers_wan.backbone import DiffusersBackbone

    placing: dict[str, Any] = {"device": options.device, "offload": options.offload, "compile": options.compile}
    return DiffusersBackbone.load(options.sources, **placing, **options.sampling)


def load_predictor(options: ModelOptions, needed: bool = True) -> DepthPredictor | None:
    """Load the depth model that the user named. If they named none, the default loads only where it is `needed`."""
    if not _uses_predictor(options, needed):
        return None
    from ...depth import VideoDepthAnything
    from ...generation.placement import fits, pick_device

    name = options.depth_model or DEPTH_MODEL
    model = VideoDepthAnything.load(name, device=pick_device(options.device))
    small = name.startswith("small")  # Its 60 MB are not worth moving off the card between chunks.
    room = options.offload == "auto" and fits(model.network, model.device, _VIDEO_MODEL_BYTES)
    return replace(model, offload=not (small or room or options.offload == "none"))


def load_segmenter(options: ModelOptions, wanted: bool) -> Sam | None:
    """Make the segmenter, whose weights load on first use. The default is left out for a user who works offline."""
    local = options.depth_model and (options.depth_model == "none" or Path(options.depth_model).expanduser().exists())
    if options.segmenter == "none" or not (options.segmenter or (wanted and not local)):
        return None
    from ...generation.placement import pick_device
    from ...tracking.segmenter import SAM, Sam

    return Sam(options.segmenter or SAM, device=pick_device(options.device))


def load_editor(options: ModelOptions, needed: bool = False) -> QwenEditor | None:
    """Make the image editor, whose weights load on use. If it is sure to be `needed`, they are fetched now."""
    if options.editor == "none":
        return None
    from ...generation.editor import QwenEditor, editor_folder

    return QwenEditor(editor_folder(options.editor) if needed else options.editor, options.device)


def load_captioner(options: ModelOptions, needed: bool = False) -> QwenCaptioner | None:
    """Make the captioner, whose weights load on use. If it is sure to be `needed`, they are fetched now."""
    if options.captioner == "none":
        return None
    from ...generation.captions import QwenCaptioner, captioner_folder

    return QwenCaptioner(captioner_folder(options.captioner) if needed else options.captioner, options.device)


def trained_for(options: ModelOptions) -> Settings | None:
    """Read the video model's own settings, such as its size and chunk length. This may download the checkpoint."""
    if options.generator == "preview":
        return None
    from ...generation.diffusers_wan.sources import fetch_settings

    return fetch_settings(options.sources)
