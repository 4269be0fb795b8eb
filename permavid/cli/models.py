"""The model options that several commands share, and the models that they name. This is not a command."""

from __future__ import annotations

import argparse
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..hub import locate
from ..limits import MAX_REFERENCES

if TYPE_CHECKING:
    from ..depth import DepthPredictor
    from ..generation.captions import QwenCaptioner
    from ..generation.checkpoint import Settings
    from ..generation.diffusers_wan.sources import ModelSources
    from ..generation.editor import QwenEditor
    from ..generation.generator import Generator
    from ..memory import Retrieval

_SAMPLING = ("steps", "cfg", "shift", "negative_prompt", "guidance_interval", "step_cache")
_SAMPLED_BYTES = 1 << 16
_DEPTH_MODEL = "small-metric"


def add_model_options(parser: argparse.ArgumentParser, video: bool = True) -> None:
    """Without `video`, only the options of the depth model, the editor and the captioner."""
    if not video:
        parser.set_defaults(generator="preview", offload="auto")
        _add_other_models(parser.add_argument_group("models", "Each MODEL is a local path or a Hugging Face name."))
        return
    _add_weights(parser.add_argument_group("video model", "Each MODEL is a local path or a Hugging Face name."))
    _add_sampling(parser.add_argument_group("sampling", "A checkpoint trained by PermaVid brings its own defaults."))
    _add_memory(parser.add_argument_group("memory"))
    _add_other_models(parser.add_argument_group("other models and hardware"))


def check_models(args: argparse.Namespace) -> None:
    """Refuse bad settings and bad local files. Nothing is downloaded, and no weights are loaded."""
    if args.depth_model and (Path(args.depth_model).is_absolute() or set(args.depth_model).isdisjoint("/.")):
        _check_depth_model(args.depth_model)
    for model in (args.editor, args.captioner):
        if model != "none" and (Path(model).is_absolute() or model.count("/") != 1):
            locate(Path(model))
    if args.generator != "preview" or args.device != "auto":
        from ..generation.placement import pick_device

        pick_device(args.device)
    if args.generator != "preview":
        _check_wan(args)


def load_generator(args: argparse.Namespace) -> Generator:
    if args.generator == "preview":
        from ..generation.preview import Preview

        return Preview()
    from ..generation.diffusers_wan.backbone import DiffusersBackbone
    from ..generation.wan import make_generator

    backbone = DiffusersBackbone.load(_sources(args), device=args.device, offload=args.offload, **_sampling(args))
    return make_generator(backbone, _generator_name(args), retrieval=_retrieval(args), depth_only=args.depth_only)


def load_predictor(args: argparse.Namespace, needed: bool = True) -> DepthPredictor | None:
    """The depth model that the user named. If they named none, the default one loads only where it is `needed`."""
    if args.depth_model == "none" or not (args.depth_model or needed):
        return None
    from ..depth import VideoDepthAnything
    from ..generation.placement import pick_device

    name, device = args.depth_model or _DEPTH_MODEL, pick_device(args.device)
    return VideoDepthAnything.load(name, device=device, offload=args.offload != "none")


def load_editor(args: argparse.Namespace) -> QwenEditor | None:
    """It fetches and loads nothing until it is called."""
    if args.editor == "none":
        return None
    from ..generation.editor import QwenEditor

    return QwenEditor(args.editor, args.device)


def load_captioner(args: argparse.Namespace) -> QwenCaptioner | None:
    """It fetches and loads nothing until it is called."""
    if args.captioner == "none":
        return None
    from ..generation.captions import QwenCaptioner

    return QwenCaptioner(args.captioner, args.device)


def trained_for(args: argparse.Namespace) -> Settings | None:
    """What the model says of itself, such as its `size` and `chunk_frames`. This may download the checkpoint."""
    if args.generator == "preview":
        return None
    from ..generation.diffusers_wan.sources import fetch_settings

    return fetch_settings(_sources(args))


def model_settings(args: argparse.Namespace) -> dict[str, Any]:
    """All that decides the result, as JSON. The device and offloading are left out, so that a run can change them."""
    models = ["depth_model", "editor", "captioner"]
    settings: dict[str, Any] = {"generator": _generator_name(args) or "vace"}
    if args.generator != "preview":
        models += ["base_model", "checkpoint", "vae", "text_encoder"]
        settings |= {name: getattr(args, name) for name in (*_SAMPLING, "references", "fill", "memory", "depth_only")}
        settings["lora"] = [[_identity(name), strength] for name, strength in args.lora]
    return settings | {name: _identity(getattr(args, name)) for name in models}


def _add_weights(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--generator",
        choices=("preview", "vace", "permavid"),
        help="preview: no model; vace: stock VACE (default); permavid: --checkpoint, or else the authors' 14B model",
    )
    group.add_argument("--checkpoint", metavar="MODEL", help="a PermaVid checkpoint or camera adapter")
    group.add_argument(
        "--base-model",
        metavar="MODEL",
        help="Wan2.1-VACE as a diffusers folder or one file (default: stock VACE of the checkpoint's size, or 1.3B)",
    )
    group.add_argument("--vae", metavar="MODEL", help="a folder or one file (default: the base model's)")
    group.add_argument("--text-encoder", metavar="MODEL", help="a diffusers folder, or none (default: the base model)")
    group.add_argument(
        "--lora", type=_lora, action="append", default=[], metavar="MODEL[:STRENGTH]", help="may be given several times"
    )
    group.add_argument(
        "--offload",
        choices=("auto", "none", "model", "block"),
        default="auto",
        help="keep the model on the GPU, move it there to sample, or move a block at a time (default: what fits)",
    )


def _add_sampling(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--steps", type=int, metavar="N", help="default: 50")
    group.add_argument("--cfg", type=float, metavar="X", help="guidance; 1 halves the work (default: 5)")
    group.add_argument("--shift", type=float, metavar="X", help="the noise schedule's shift (default: 5)")
    group.add_argument("--negative-prompt", metavar="TEXT", help="default: Wan's own")
    group.add_argument(
        "--guidance-interval",
        type=float,
        nargs=2,
        metavar=("FROM", "TO"),
        help="guide only this part of the steps, such as 0 0.6; faster, approximate (default: 0 1)",
    )
    group.add_argument(
        "--step-cache",
        type=float,
        metavar="X",
        help="skip similar steps, such as 0.05; faster, approximate (default: 0)",
    )


def _add_memory(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--references",
        type=int,
        default=MAX_REFERENCES,
        metavar="N",
        help="permavid: the most references for a chunk (default: %(default)s)",
    )
    group.add_argument("--fill", action="store_true", help="permavid: use that many even if fewer cover the chunk")
    group.add_argument(
        "--memory",
        choices=("disentangled", "entangled", "none"),
        default="disentangled",
        help="permavid: entangled and none are the paper's ablations (default: %(default)s)",
    )
    group.add_argument(
        "--depth-only", action="store_true", help="vace: keep no warped colour, so that water and people go on moving"
    )


def _add_other_models(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--depth-model",
        metavar="MODEL",
        help="Video Depth Anything: small, base or large with -metric or -relative, a file, or none; "
        f"base and large are non-commercial (default: {_DEPTH_MODEL}, where depth is needed)",
    )
    group.add_argument(
        "--editor", default="Qwen/Qwen-Image-Edit", metavar="MODEL", help="runs edit prompts (default: %(default)s)"
    )
    group.add_argument(
        "--captioner",
        default="none",
        metavar="MODEL",
        help="renews the prompt after an edit, such as Qwen/Qwen3-VL-8B-Instruct (default: %(default)s)",
    )
    group.add_argument("--device", default="auto", help="cpu, cuda, cuda:1, mps (default: the best one)")


def _lora(text: str) -> tuple[str, float]:
    name, _, strength = text.rpartition(":")
    is_number = strength.removeprefix("-").replace(".", "", 1).isdecimal()
    return (name, float(strength)) if name and is_number else (text, 1.0)


def _generator_name(args: argparse.Namespace) -> str | None:
    """None leaves the choice to the model."""
    return args.generator or ("permavid" if args.checkpoint else None)


def _sources(args: argparse.Namespace) -> ModelSources:
    from ..generation.diffusers_wan.sources import RELEASED, ModelSources

    alone = args.generator == "permavid" and not args.checkpoint and not args.base_model
    checkpoint = RELEASED if alone else args.checkpoint
    return ModelSources(args.base_model, checkpoint, args.vae, args.text_encoder, tuple(args.lora))


def _sampling(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _SAMPLING if getattr(args, name) is not None}


def _retrieval(args: argparse.Namespace) -> Retrieval:
    from ..memory import Retrieval

    return Retrieval(budget=args.references, fill=args.fill, memory=args.memory)


def _check_wan(args: argparse.Namespace) -> None:
    from ..generation.diffusers_wan.sources import check_local
    from ..generation.sampling import Sampling
    from ..generation.wan import require_camera

    _retrieval(args)
    Sampling(**_sampling(args))
    sources = _sources(args)
    weights = check_local(sources)
    if _generator_name(args) == "permavid":
        require_camera(bool(weights.adapter) if weights else sources.checkpoint is not None)
        if args.depth_only:
            raise InputError("--depth-only is a mode of the vace generator. Add --generator vace, or leave it out.")


def _check_depth_model(name: str) -> None:
    from ..depth.models import MODELS, locate_model

    if name != "none" and name.lower() not in MODELS:
        locate_model(name)


def _identity(model: str | None) -> str | None:
    """A name as it is; for local files, a digest of samples, which survives a move and notices retraining."""
    if model is None or not (path := Path(model).expanduser()).exists():
        return model
    digest = hashlib.sha256()
    for file in [path] if path.is_file() else sorted(path.rglob("*.safetensors")):
        size = file.stat().st_size
        with file.open("rb") as opened:
            for start in range(0, size, max(size // 64, _SAMPLED_BYTES)):
                opened.seek(start)
                digest.update(opened.read(_SAMPLED_BYTES))
    return f"{path.resolve().name} ({digest.hexdigest()[:12]})"
