"""From the names that a user gives to checked files on this disk. No model is built here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeGuard

from ...errors import InputError
from ...hub import fingerprint, is_local, locate
from ..architecture import WAN_1_3B, WAN_14B
from ..checkpoint import Weights, check_alone, read_weights
from ..experts import BOUNDARY, check_order, expert_named, low_noise_twin
from ..headers import Header, read_header, width_of
from ..sampling import Sampling, usual_sampling
from ..settings import Settings
from .drafts import draft_for
from .layouts import MODEL_PARTS, VACE_1_3B, VACE_14B, boundary_of, expert_folders, fetch_transformer
from .lora import Lora, read_lora

Loras = tuple[tuple[str | Path, float], ...]
"""LoRAs, each as its name and its strength."""

RELEASED = "released"
"""The name by which users ask for the checkpoint of PermaVid's authors."""
RELEASED_FILE = "ysmikey/Permavid_ckpt/full/camera_memory/mix/mixref_14b_step-5800.safetensors"
_STOCK_BY_WIDTH = {WAN_1_3B.width: VACE_1_3B, WAN_14B.width: VACE_14B}


@dataclass(frozen=True)
class ModelSources:
    """The files that a video model is made of, each named by a local path or a Hugging Face name."""

    base: str | Path | None = None
    """The stock model, as a diffusers folder or one file. By default VACE of the checkpoint's width, or 1.3B."""
    checkpoint: str | Path | None = None
    vae: str | Path | None = None
    """The VAE. By default it is the checkpoint's own, or else the base model's, or else stock VACE's."""
    text_encoder: str | Path | None = None
    """A diffusers folder, by default the base model or else stock VACE. `none` stands for a text of zeros."""
    loras: Loras = ()
    """LoRAs for the whole model, or for one expert if the name has `high_noise`, `low_noise`, `HIGH` or `LOW`."""
    low_noise: str | Path | None = None
    """Wan 2.2's second expert. By default the base's own, or the twin of a base with `high_noise` in its name."""
    high_noise_loras: Loras = ()
    low_noise_loras: Loras = ()
    fast: bool = False
    """Adds the model's few-step LoRA, and makes its settings the defaults."""
    quantize: Literal["int8", "fp8"] | None = None
    """Holds the blocks' matrices in 8 bits, whatever their file holds. With `fp8` their products are in 8 bits too."""

    @property
    def identity(self) -> dict[str, Any]:
        named = {name: getattr(self, name) for name in ("base", "checkpoint", "vae", "text_encoder")}
        named["low_noise"] = self.named_low_noise
        loras = {
            kind: [[fingerprint(name), strength] for name, strength in getattr(self, kind)]
            for kind in ("loras", "high_noise_loras", "low_noise_loras")
        }
        models = {name: fingerprint(model) for name, model in named.items() if model}
        stated = models | loras | {"fast": self.fast, "quantize": self.quantize}
        return {name: value for name, value in stated.items() if value}

    @property
    def named_low_noise(self) -> str | Path | None:
        """The name of Wan 2.2's second expert, where that is not inside the base model's folder."""
        twin = low_noise_twin(self.base) if self.base and expert_named(self.base) == "high" else None
        return self.low_noise or twin

    @property
    def all_loras(self) -> Loras:
        return (*self.loras, *self.high_noise_loras, *self.low_noise_loras)

    def loras_by_expert(self, experts: int) -> list[Loras]:
        if experts == 1:
            if self.high_noise_loras or self.low_noise_loras:
                raise InputError("This model has one expert, not Wan 2.2's two. Give its LoRAs with --lora.")
            return [self.loras]
        return [
            (*(lora for lora in self.loras if expert_named(lora[0]) in (noise, None)), *own)
            for noise, own in (("high", self.high_noise_loras), ("low", self.low_noise_loras))
        ]


@dataclass(frozen=True)
class Expert:
    weights: Weights
    loras: tuple[Lora, ...]


@dataclass(frozen=True)
class ModelFiles:
    experts: tuple[Expert, ...]
    """Wan 2.1 has one. Of Wan 2.2's two, the one for high noise is first."""
    vae: Path
    text_encoder: Path | None
    sampling: Sampling
    """The settings that the model is run with, unless the user gives others."""
    boundary: float

    @property
    def weights(self) -> Weights:
        return self.experts[0].weights


def fetch(sources: ModelSources) -> ModelFiles:
    """Download what is missing, and check each part before the next one is fetched."""
    low_noise = _low_noise(sources)
    loras = sources.loras_by_expert(2 if low_noise else 1)
    weights = _fetch_experts(sources, low_noise)
    draft = draft_for(weights[0].architecture.width, len(weights)) if sources.fast else None
    if draft:
        loras = [(*own, (name, 1.0)) for own, name in zip(loras, draft.loras, strict=True)]
    experts = tuple(Expert(one, _read_loras(own, one)) for one, own in zip(weights, loras, strict=True))
    settings, boundary = weights[0].settings, boundary_of(sources.base) if low_noise and sources.base else BOUNDARY
    sampling = draft.sampling if draft else usual_sampling(settings, bool(weights[0].adapter), len(experts))
    return ModelFiles(experts, _vae(sources, settings), _text_encoder(sources, settings), sampling, boundary)


def fetch_weights(base: str | Path | None, checkpoint: str | Path | None) -> Weights:
    """Lay a checkpoint over its base model. Of a base on the hub, only the shards still needed are fetched."""
    header = fetch_checkpoint(checkpoint, base) if checkpoint else None
    under = [fetch_transformer(needed, header)] if (needed := base_for(base, header)) else []
    return read_weights(*under, *([header.source] if header else []))


def fetch_checkpoint(name: str | Path, base: str | Path | None = None) -> Header:
    """Fetch a checkpoint and check it by itself. Nothing is downloaded for a local `base` that couldn't take it."""
    if _is_local(base) and not _is_local(name):
        _check_base(base, name)
    header = read_header(locate(RELEASED_FILE if name == RELEASED else name))
    check_alone(header)
    return header


def fetch_settings(sources: ModelSources) -> Settings:
    """Read a model's own settings. Only files trained by PermaVid have any, so no stock model is downloaded."""
    if sources.checkpoint == RELEASED or not (sources.checkpoint or _is_local(sources.base)):
        return Settings()
    found = locate(sources.checkpoint or sources.base or "")
    return read_header(found).settings if found.is_file() else Settings()


def check_local(sources: ModelSources) -> Weights | None:
    """Refuse whatever can be refused without a download. Gives the weights, if all of them are on this disk."""
    header = local_checkpoint(sources.checkpoint)
    settings = header.settings if header else Settings()
    if _is_local(sources.vae) or (sources.vae is None and settings.vae):
        _vae(sources, settings)
    if _is_local(sources.text_encoder):
        _text_encoder(sources, settings)
    for name, _ in _local(sources.all_loras):
        locate(name)
    if _is_local(sources.low_noise):
        read_weights(fetch_transformer(sources.low_noise, low_noise=True))
    if sources.base is None or _is_local(sources.base):
        low_noise = _low_noise(sources)
        loras = sources.loras_by_expert(2 if low_noise else 1)
        if base_for(sources.base, header) is None or (sources.base and (header or sources.checkpoint is None)):
            weights = _fetch_experts(sources, low_noise if _is_local(low_noise) else None)
            for own in loras:
                _read_loras(_local(own), weights[0])
            if sources.fast:
                draft_for(weights[0].architecture.width, len(loras))
            return weights[0]
    if _is_local(sources.base):
        _check_base(sources.base, sources.checkpoint)
    return None


def local_checkpoint(name: str | Path | None) -> Header | None:
    return fetch_checkpoint(name) if _is_local(name) else None


def base_for(base: str | Path | None, checkpoint: Header | None) -> str | Path | None:
    """Name the model that a checkpoint lies over: the given one, or stock VACE of its width, or None if it is whole."""
    if base or checkpoint is None:
        return base or VACE_1_3B
    if all(map(checkpoint.part, MODEL_PARTS)):
        return None
    if (width := width_of(checkpoint)) not in _STOCK_BY_WIDTH:
        raise InputError(f"{checkpoint.source.name} has width {width}, unlike any stock VACE. Name its base model.")
    return _STOCK_BY_WIDTH[width]


def vae_width(source: Path) -> int:
    """Read the width of Wan 2.1's VAE in this file or folder, and refuse any other model."""
    shapes = {stored.key: stored.shape for stored in read_header(source).tensors.values()}
    first = shapes.get("encoder.conv1.weight", shapes.get("encoder.conv_in.weight", ()))
    if first[1:] != (3, 3, 3, 3) or shapes.get("conv2.bias", shapes.get("post_quant_conv.bias")) != (16,):
        raise InputError(f"{source} is not the VAE of Wan 2.1.")
    return first[0]


def _check_base(base: str | Path, checkpoint: str | Path | None) -> None:
    header = read_header(fetch_transformer(base))
    if not header.part("VACE branch"):
        raise InputError(f"{base} has no VACE branch. The base model must be Wan2.1-VACE, 1.3B or 14B.")
    if checkpoint == RELEASED and width_of(header) != WAN_14B.width:
        raise InputError(f"{base} has width {width_of(header)}, but the authors' checkpoint needs Wan2.1-VACE 14B.")


def _low_noise(sources: ModelSources) -> str | Path | None:
    """Find the model that holds Wan 2.2's second expert, if there is one."""
    base, found = sources.base, sources.named_low_noise
    if base is None:
        if found:
            raise InputError("A low-noise expert needs its high-noise one. Name that with --base-model.")
        return None
    if found:
        check_order(base, found)
        if _is_local(base) and locate(base) and not Path(found).expanduser().exists():
            raise InputError(
                f"{base} is one of Wan 2.2's two experts, and {found} is missing. Name it with --low-noise-model."
            )
    elif len(expert_folders(base)) == 2:
        found = base
    if found and sources.checkpoint:
        raise InputError(f"{base} is Wan 2.2, and PermaVid's checkpoints are for Wan 2.1. Leave one of them out.")
    return found


def _fetch_experts(sources: ModelSources, low_noise: str | Path | None) -> list[Weights]:
    experts = [fetch_weights(sources.base, sources.checkpoint)]
    if low_noise:
        experts.append(read_weights(fetch_transformer(low_noise, low_noise=True)))
        if experts[0].architecture != experts[1].architecture:
            raise InputError(f"{sources.base} and {low_noise} differ in size, so they are not one model's two experts.")
    return experts


def _read_loras(loras: Loras, weights: Weights) -> tuple[Lora, ...]:
    return tuple(read_lora(locate(name), weights.architecture, strength) for name, strength in loras)


def _local(loras: Loras) -> Loras:
    return tuple(lora for lora in loras if _is_local(lora[0]))


def _vae(sources: ModelSources, settings: Settings) -> Path:
    if sources.vae is None and settings.vae:
        found = _beside(sources.checkpoint or sources.base or "", settings.vae)
    else:
        found = locate(sources.vae or _default_for("vae", sources.base), patterns=["vae/*"])
    found = found / "vae" if (found / "vae").is_dir() else found
    vae_width(found)
    return found


def _text_encoder(sources: ModelSources, settings: Settings) -> Path | None:
    if sources.text_encoder == "none" or (sources.text_encoder is None and not settings.uses_text):
        return None
    source = sources.text_encoder or _default_for("text_encoder", sources.base)
    found = locate(source, patterns=["text_encoder/*", "tokenizer/*"])
    if not ((found / "text_encoder" / "config.json").is_file() and (found / "tokenizer").is_dir()):
        raise InputError(f"{source} must be a diffusers folder that holds text_encoder and tokenizer.")
    read_header(found / "text_encoder")
    return found


def _default_for(component: str, base: str | Path | None) -> str | Path:
    """Take a component from the base model if it has one. All sizes of stock VACE share a VAE and text encoder."""
    if base is not None and (locate(base, patterns=[f"{component}/config.json"]) / component).is_dir():
        return base
    return VACE_1_3B


def _beside(checkpoint: str | Path, name: str) -> Path:
    if _is_local(checkpoint):
        return locate(locate(checkpoint).parent, name)
    return locate(f"{str(checkpoint).rpartition('/')[0]}/{name}")


def _is_local(name: str | Path | None) -> TypeGuard[str | Path]:
    return name is not None and name not in (RELEASED, "none") and is_local(name)
