"""A LoRA on the DiT's attention and feed-forward layers."""

from pathlib import Path

from peft import LoraConfig, inject_adapter_in_model, set_peft_model_state_dict
from safetensors.torch import load_file
from torch import nn

from ..errors import InputError
from ..generation.architecture import to_diffusers
from ..generation.headers import Header, read_header
from .results import LORA, LORA_PREFIX

_LAYERS = r"blocks\.\d+\.(attn[12]\.(to_[qkv]|to_out\.0)|ffn\.net\.(0\.proj|2))"


def add_lora(transformer: nn.Module, rank: int, earlier: Path | None) -> None:
    """Alpha equals the rank, so that the file needs no scale of its own."""
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=_LAYERS), transformer)
    if earlier:
        state = {to_diffusers(name.removeprefix(LORA_PREFIX)): x for name, x in load_file(earlier).items()}
        set_peft_model_state_dict(transformer, state)


def earlier_lora(checkpoint: Header, rank: int) -> Path | None:
    """An adapter that was trained together with a LoRA is half of a model. The run goes on with the other half too."""
    record = checkpoint.settings.training
    if not record.get("lora_rank") or checkpoint.part("DiT"):
        return None
    name, file = checkpoint.source.name, checkpoint.source.with_name(LORA)
    if rank != record["lora_rank"]:
        raise InputError(f"{name} was trained with a LoRA. Add --lora-rank {record['lora_rank']} to go on with both.")
    if not file.is_file() or read_header(file).settings.training != record:
        raise InputError(f"{name} was trained with a LoRA, which must lie beside it as {LORA}.")
    return file
