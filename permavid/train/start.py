"""What a run starts from: Wan2.1-VACE, a checkpoint or a LoRA over it, a miniature, or nothing."""

import logging
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import get_args

import torch
from peft import LoraConfig, get_peft_model_state_dict, inject_adapter_in_model, set_peft_model_state_dict
from safetensors.torch import load_file
from torch import Tensor, nn

from ..errors import InputError
from ..generation.adapter import CameraAdapter
from ..generation.architecture import Part, to_diffusers
from ..generation.conditioning import to_clip
from ..generation.diffusers_wan.sources import RELEASED, ModelSources, check_local, fetch
from ..generation.diffusers_wan.transformer import load_transformer
from ..generation.diffusers_wan.vae import WanCodec, load_vae
from ..generation.headers import Header, read_header
from ..generation.settings import Settings
from ..hub import is_local, locate
from ..media.files import atomic
from .config import Config
from .data.batches import TensorCache
from .data.samples import Sample
from .denoiser import Denoiser
from .folder import LORA, LORA_PREFIX, VAE
from .miniature import codec
from .miniature.network import ARCHITECTURE, Miniature

log = logging.getLogger(__name__)

_DECODER_STEPS = 400
"""The most steps that a new miniature's VAE trains for. In a short trial run it takes a quarter of the model's."""
_LORA_LAYERS = r"blocks\.\d+\.(attn{attentions}\.(to_[qkv]|to_out\.0)|ffn\.net\.(0\.proj|2))"


class Start:
    """The model, VAE and settings that a run begins with. Making one downloads whatever is missing."""

    def __init__(self, config: Config, device: torch.device) -> None:
        self._config, self._device, self._lora = config, device, _earlier_lora(config)
        self.dtype = torch.bfloat16 if config.precision == "bf16" else torch.float32
        files = None if config.from_nothing else fetch(_sources(config))
        if files and files.experts[1:]:
            raise InputError("Training takes Wan 2.1. Wan 2.2's two experts can only generate.")
        self._weights = files.weights if files else None
        self._vae = files.vae if files else config.vae and locate(config.vae)
        if config.miniature and files and files.weights.architecture != ARCHITECTURE:
            raise InputError(f"{config.checkpoint or config.base_model} is no miniature. Use another preset.")
        if config.miniature and self._vae and not codec.has_fixed_encoder(WanCodec(load_vae(self._vae))):
            raise InputError(f"{self._vae} is not a miniature's VAE. Leave it out, or use another preset.")
        if config.preset in ("camera", "memory") and any(config.references) and files and not files.weights.adapter:
            log.warning("The model has no camera adapter yet. The paper's second stage starts from the first's result.")
        self.text_encoder = files.text_encoder if files and not config.miniature else None
        own = files.weights.settings if files else Settings(steps=4, cfg=1, posed_references=not config.warps)
        vae = VAE if config.miniature or (own.vae and not config.vae) else None
        posed = own.posed_references if config.posed_references is None else config.posed_references
        changes = {"uses_text": self.text_encoder is not None, "vae": vae, "posed_references": posed}
        self.settings = own.model_copy(update=changes)
        """The settings to store in the result's metadata."""
        self.parts = _saved_parts(config)

    def write_vae(self, file: Path, samples: Iterable[Sample]) -> None:
        """Put the model's own VAE into the run's folder, if it has one. A new one learns from the endless `samples`."""
        if not self._vae:
            clips = (to_clip(sample.frames[: self._config.frames[0]]) for sample in samples)
            codec.save_vae(codec.train_vae(clips, min(1 + self._config.steps // 4, _DECODER_STEPS)), file)
        elif self.settings.vae:
            with atomic(file) as partial:
                shutil.copyfile(self._vae, partial)

    def codec(self, own_vae: Path) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
        """Load the VAE, and give its functions for encoding and for decoding."""
        if self._config.miniature or not self._vae:
            return codec.encode, WanCodec(load_vae(own_vae)).decode
        wan = WanCodec(load_vae(self._vae, self.dtype).to(self._device), self._device)
        if not self._config.cache_latents:
            return wan.encode, wan.decode
        return TensorCache(self._config.cache_folder / "latents", self._vae).of(wan.encode, self.dtype), wan.decode

    def denoiser(self) -> Denoiser:
        """Build the model. The paper's stages leave the VACE branch frozen."""
        config, weights, posed = self._config, self._weights, self.settings.posed_references
        if config.miniature or not weights:
            model: Denoiser = Miniature(self.dtype, posed, config.warps, weights)
            self._add_lora(model.transformer)
            return model
        transformer = load_transformer(weights, self.dtype)
        for name, parameter in transformer.named_parameters():
            parameter.requires_grad_(not config.lora_rank and (config.warps or not name.startswith("vace_")))
        self._add_lora(transformer)
        adapter = None if config.warps else weights.load_adapter() or CameraAdapter.silent(weights.architecture.width)
        return Denoiser(transformer, adapter and adapter.to(self.dtype), self.dtype, posed)

    def _add_lora(self, transformer: nn.Module) -> None:
        """Add the run's LoRA, if it has one, to the attention and feed-forward layers.

        Alpha equals the rank, so that the file needs no scale of its own. The VACE branch reads the control video, so a
        run on those trains it too. A miniature has no cross-attention.
        """
        config = self._config
        if rank := config.lora_rank:
            layers = "(vace_)?" * config.warps + _LORA_LAYERS.format(attentions="1" if config.miniature else "[12]")
            inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=layers), transformer)
        if file := self._lora:
            state = {to_diffusers(name.removeprefix(LORA_PREFIX)): x for name, x in load_file(file).items()}
            if state.keys() != get_peft_model_state_dict(transformer).keys():
                raise InputError(f"{file} has other layers than this run. Use the preset and the model that made it.")
            set_peft_model_state_dict(transformer, state)


def check_models(config: Config) -> None:
    """Refuse whatever can be refused of a run's models without a download."""
    weights = None if config.from_nothing else check_local(_sources(config))
    if config.warps and (config.checkpoint == RELEASED or (weights and weights.adapter)):
        raise InputError(
            f"{config.checkpoint or config.base_model} has a camera adapter, so it is not for the vace generator. "
            f"Train it with the preset {'miniature' if config.miniature else 'memory'}."
        )


def trained_mirrored(config: Config) -> bool:
    """Tell whether the model is the authors', or was trained on from theirs.

    Only theirs has an adapter and no record.
    """
    if config.checkpoint == RELEASED:
        return True
    base = locate(config.base_model) if config.base_model and is_local(config.base_model) else None
    for header in (_checkpoint(config), read_header(base) if base and base.is_file() else None):
        if header and header.part("camera adapter"):
            return bool(header.settings.training.get("mirror_vertical", not header.settings.training))
    return False


def _checkpoint(config: Config) -> Header | None:
    """Read the header of the checkpoint that the user named. The authors' is not downloaded for that."""
    return read_header(locate(config.checkpoint)) if config.checkpoint and config.checkpoint != RELEASED else None


def _sources(config: Config) -> ModelSources:
    """Name the run's models. A checkpoint that is only a LoRA is left out, since it replaces none of the base model."""
    header = _checkpoint(config) if is_local(config.checkpoint or "") else None
    checkpoint = None if header and _is_lora(header) else config.checkpoint
    return ModelSources(config.base_model, checkpoint, config.vae, config.text_encoder)


def _saved_parts(config: Config) -> tuple[Part, ...]:
    """List the parts of the model that the result's file holds.

    As in the released checkpoint, a frozen branch of the base model is left out. A checkpoint's own is passed on.
    """
    if config.lora_rank:
        return ("camera adapter",)
    whole = config.miniature or config.warps or ((header := _checkpoint(config)) and header.part("VACE branch"))
    return get_args(Part) if whole else ("DiT", "camera adapter")


def _earlier_lora(config: Config) -> Path | None:
    """Find the LoRA that the run goes on with: the checkpoint itself, or the one that its adapter was trained with."""
    if not (checkpoint := _checkpoint(config)):
        return None
    record, name = checkpoint.settings.training, checkpoint.source.name
    if _is_lora(checkpoint):
        if not record.get("preset", "").endswith("warp") or not config.warps:
            raise InputError(f"{name} is a LoRA. Name the camera adapter beside it, or a LoRA of the warp preset.")
        file = checkpoint.source
    elif record.get("lora_rank") and not checkpoint.part("DiT"):
        file = checkpoint.source.with_name(LORA)
    else:
        return None
    if config.lora_rank != record["lora_rank"]:
        raise InputError(f"{name} was trained with a LoRA. Add --lora-rank {record['lora_rank']} to go on with it.")
    if not file.is_file() or read_header(file).settings.training != record:
        raise InputError(f"{name} was trained with a LoRA, which must lie beside it as {LORA}.")
    return file


def _is_lora(header: Header) -> bool:
    return any(".lora_" in name for name in header.tensors)
