"""A LoRA on the attention and feed-forward layers."""

from dataclasses import replace
from pathlib import Path

from peft import LoraConfig, get_peft_model_state_dict, inject_adapter_in_model, set_peft_model_state_dict
from safetensors.torch import load_file
from torch import nn

from ..errors import InputError
from ..generation.architecture import to_diffusers
from ..generation.diffusers_wan.sources import RELEASED, ModelSources
from ..generation.headers import Header, read_header
from ..hub import is_local, locate
from .config import Config
from .results import LORA, LORA_PREFIX

_LAYERS = r"blocks\.\d+\.(attn{attentions}\.(to_[qkv]|to_out\.0)|ffn\.net\.(0\.proj|2))"


def add_lora(transformer: nn.Module, config: Config, earlier: Path | None) -> None:
    """Add a LoRA to a transformer, new or from an `earlier` file.

    Alpha equals the rank, so that the file needs no scale of its own. The VACE branch reads the control video, so a run
    on those trains it too. A miniature has no cross-attention.
    """
    layers = "(vace_)?" * config.warps + _LAYERS.format(attentions="1" if config.miniature else "[12]")
    rank = config.lora_rank
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=layers), transformer)
    if earlier:
        state = {to_diffusers(name.removeprefix(LORA_PREFIX)): x for name, x in load_file(earlier).items()}
        if state.keys() != get_peft_model_state_dict(transformer).keys():
            raise InputError(f"{earlier} has other layers than this run. Use the preset and the model that made it.")
        set_peft_model_state_dict(transformer, state)


def without_lora(sources: ModelSources) -> ModelSources:
    """Leave out a checkpoint that is only a LoRA, since that lies on the base model and replaces none of it."""
    alone = sources.checkpoint not in (None, RELEASED) and is_local(sources.checkpoint or "")
    return (
        replace(sources, checkpoint=None)
        if alone and _is_lora(read_header(locate(sources.checkpoint or "")))
        else sources
    )


def earlier_lora(config: Config) -> Path | None:
    """Find the LoRA that the run goes on with: the checkpoint itself, or the one that its adapter was trained with."""
    if config.checkpoint in (None, RELEASED):
        return None
    checkpoint = read_header(locate(str(config.checkpoint)))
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
