"""The model options. Each is declared once, as a field of the class for its heading in `--help`."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ...limits import MAX_REFERENCES, OVERLAP
from ...options import add_options, option, read_options

if TYPE_CHECKING:
    from ...generation.diffusers_wan.backbone import Offload
    from ...generation.diffusers_wan.sources import Loras, ModelSources
    from ...generation.diffusers_wan.transformer import Quantization
    from ...generation.team import Team
    from ...memory import Retrieval

DEPTH_MODEL = "small-metric"


class _AddLora(argparse.Action):
    """Adds `MODEL` or `MODEL:STRENGTH` to a tuple of LoRAs. A colon that no number follows is part of the name."""

    def __call__(self, parser: object, args: argparse.Namespace, text: Any, option: str | None = None) -> None:
        name, _, strength = text.rpartition(":")
        is_number = strength.removeprefix("-").replace(".", "", 1).isdecimal()
        lora = (name, float(strength)) if name and is_number else (text, 1.0)
        setattr(args, self.dest, (*getattr(args, self.dest), lora))


def _model(help: str, default: str | None = None) -> Any:
    return option(default, help, metavar="MODEL")


def _loras(help: str) -> Any:
    return option((), help, action=_AddLora, metavar="MODEL[:STRENGTH]")


@dataclass(frozen=True, kw_only=True)
class _Usual:
    generator: str | None = option(
        None,
        "preview: no model; vace: stock VACE (default); permavid: --checkpoint, or else the authors' 14B model",
        choices=("preview", "vace", "permavid"),
    )
    fast: bool = option(False, "a draft: fetch the model's few-step LoRA, and take 4 steps at CFG 1")
    base_model: str | None = _model(
        "Wan2.1-VACE or alibaba-pai/Wan2.2-VACE-Fun-A14B, as a folder or one file, which may be fp8 or GGUF "
        "(default: stock VACE of the checkpoint's size, or 1.3B)"
    )
    lora: Loras = _loras("may be given several times; with Wan 2.2, for both experts unless its name says which")


@dataclass(frozen=True, kw_only=True)
class _Helpers:
    depth_model: str | None = _model(
        "Video Depth Anything: small, base or large with -metric or -relative, a file, or none; "
        f"base and large are non-commercial (default: {DEPTH_MODEL}, where depth is needed)"
    )
    segmenter: str | None = _model(
        "SAM 2.1, which frees the people and animals of a start and outlines edited objects, or none "
        "(default: facebook/sam2.1-hiera-tiny wherever other models download)"
    )
    editor: str = _model("runs edit prompts (default: %(default)s)", "Qwen/Qwen-Image-Edit")
    captioner: str = _model("renews the prompt after an edit, such as Qwen/Qwen3-VL-8B-Instruct", "none")
    device: str = option("auto", "for all models: cpu, cuda, cuda:1, mps (default: the best one)")


@dataclass(frozen=True, kw_only=True)
class _Card:
    quantize: Quantization | None = option(
        None,
        "8-bit weights, at half the memory; fp8 is also faster, on an RTX 40 card, an H100 or later",
        choices=("int8", "fp8"),
    )
    offload: Offload = option(
        "auto",
        "keep the model on the GPU, move it there to sample, or move a block at a time (default: what fits)",
        choices=("auto", "none", "model", "block"),
    )
    compile: bool | None = option(
        None,
        "faster steps, after about 20 s (default: on an NVIDIA card, above 10 steps or with --quantize)",
        action=argparse.BooleanOptionalAction,
    )


@dataclass(frozen=True, kw_only=True)
class _Sampling:
    steps: int | None = option(None, "stock VACE: 20", type=int, metavar="N")
    cfg: float | None = option(None, "guidance; 1 halves the work (stock VACE: 6)", type=float, metavar="X")
    shift: float | None = option(None, "the noise schedule's shift (stock VACE: 8)", type=float, metavar="X")
    sampler: str | None = option(None, "stock VACE: uni_pc", choices=("uni_pc", "euler", "lcm"))
    negative_prompt: str | None = option(None, "default: Wan's own", metavar="TEXT")
    guidance_interval: tuple[float, float] | None = option(
        None,
        "guide only this part of the steps, such as 0 0.6; faster, approximate (default: 0 1)",
        type=float,
        nargs=2,
        metavar=("FROM", "TO"),
    )
    step_cache: float | None = option(
        None, "skip similar steps, such as 0.05; faster, approximate (default: 0)", type=float, metavar="X"
    )


@dataclass(frozen=True, kw_only=True)
class _ControlVideo:
    save_control: Path | None = option(
        None, "write each new chunk's control video and mask into this folder", type=Path, metavar="DIR"
    )
    depth_only: bool = option(False, "keep no warped colour, and steer by depth alone")
    overlap: int = option(
        OVERLAP,
        "frames shared with the last chunk, so that motion goes on: 1, 5, 9... (default: %(default)s)",
        type=int,
        metavar="N",
    )


@dataclass(frozen=True, kw_only=True)
class _Files:
    checkpoint: str | None = _model("a PermaVid checkpoint or camera adapter")
    vae: str | None = _model(
        "a folder or one file; a narrow one, such as LightVAE, speeds up drafts (default: the base model's)"
    )
    text_encoder: str | None = _model("a diffusers folder, or none (default: the base model's)")
    low_noise_model: str | None = _model(
        "Wan 2.2's second expert (default: the base model's, or the twin of a file named high_noise)"
    )
    high_noise_lora: Loras = _loras("for Wan 2.2's first expert")
    low_noise_lora: Loras = _loras("for its second")


@dataclass(frozen=True, kw_only=True)
class _Paper:
    references: int = option(MAX_REFERENCES, "the most for a chunk (default: %(default)s)", type=int, metavar="N")
    fill: bool = option(False, "use that many even if fewer cover the chunk")
    memory: Literal["disentangled", "entangled", "none"] = option(
        "disentangled",
        "entangled ignores edits, and none gives no references (default: %(default)s)",
        choices=("disentangled", "entangled", "none"),
    )


_HEADINGS = {
    _Usual: "video model (each MODEL is a local path or a Hugging Face name)",
    _Helpers: "other models",
    _Card: "fitting the GPU",
    _Sampling: "sampling (the defaults follow the model)",
    _ControlVideo: "what the vace generator is shown",
    _Files: "more model files",
    _Paper: "the paper's generator and its ablations",
}


@dataclass(frozen=True, kw_only=True)
class ModelOptions(_Usual, _Helpers, _Card, _Sampling, _ControlVideo, _Files, _Paper):
    """The parsed options, which also give the library's own values for them. None leaves a choice to the model."""

    team: Team | None = None
    """The processes that share the video model's work, if a launcher started several. This is no option."""

    @classmethod
    def of(cls, args: argparse.Namespace) -> ModelOptions:
        return read_options(cls, args, team=getattr(args, "team", None))

    @property
    def generator_name(self) -> str | None:
        """The generator that the options imply, or None if that shows only once the base model is loaded."""
        if self.generator or not self.checkpoint:
            return self.generator or ("vace" if self.depth_only else None)
        from ...generation.diffusers_wan.sources import local_checkpoint

        # What was trained here without a camera adapter was trained on warped views.
        header = local_checkpoint(self.checkpoint)
        return "vace" if header and header.settings.training and not header.part("camera adapter") else "permavid"

    @property
    def sources(self) -> ModelSources:
        from ...generation.diffusers_wan.sources import RELEASED, ModelSources

        alone = self.generator == "permavid" and not self.checkpoint and not self.base_model
        return ModelSources(
            base=self.base_model,
            checkpoint=RELEASED if alone else self.checkpoint,
            vae=self.vae,
            text_encoder=self.text_encoder,
            loras=self.lora,
            low_noise=self.low_noise_model,
            high_noise_loras=self.high_noise_lora,
            low_noise_loras=self.low_noise_lora,
            fast=self.fast,
            quantize=self.quantize,
        )

    @property
    def sampling(self) -> dict[str, Any]:
        """The fields of `Sampling` that the user has set."""
        return {one.name: value for one in fields(_Sampling) if (value := getattr(self, one.name)) is not None}

    @property
    def retrieval(self) -> Retrieval:
        from ...memory import Retrieval

        return Retrieval(budget=self.references, fill=self.fill, memory=self.memory)


def add_model_options(parser: argparse.ArgumentParser, video: bool = True) -> None:
    """Add the model options under their headings. A command without a `video` model gets only the other models."""
    for settings, heading in (_HEADINGS if video else {_Helpers: "models (local paths or Hugging Face names)"}).items():
        add_options(parser.add_argument_group(heading), settings)
    if not video:
        parser.set_defaults(generator="preview")
