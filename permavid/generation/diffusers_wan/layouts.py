"""Where a base model's transformers lie: in one file, in diffusers' folders, or in those of Wan 2.2's authors."""

import json
from pathlib import Path

from ...errors import InputError
from ...hub import is_local, locate
from ..architecture import Part, part_of, to_released
from ..experts import BOUNDARY
from ..headers import Header, width_of

VACE_1_3B = "Wan-AI/Wan2.1-VACE-1.3B-diffusers"
VACE_14B = "Wan-AI/Wan2.1-VACE-14B-diffusers"
VACE_FUN = "alibaba-pai/Wan2.2-VACE-Fun-A14B"
MODEL_PARTS: tuple[Part, ...] = ("DiT", "VACE branch")
FOLDERS = ("transformer", "transformer_2", "high_noise_model", "low_noise_model")
_INDEX = "model_index.json"


def expert_folders(base: str | Path) -> list[str]:
    """Name the folders of a model's one or two transformers, high noise first. Only small files are fetched to tell."""
    found = _outline(base)
    return [name for name in FOLDERS if (found / name).is_dir()][:2]


def boundary_of(base: str | Path) -> float:
    index = _outline(base) / _INDEX
    return (json.loads(index.read_bytes()).get("boundary_ratio") if index.is_file() else None) or BOUNDARY


def fetch_transformer(base: str | Path, checkpoint: Header | None = None, low_noise: bool = False) -> Path:
    """Fetch a transformer's file, or its folder of shards. Those that a `checkpoint` replaces are not fetched."""
    found, names = _outline(base), expert_folders(base)
    if not names:
        if is_local(base) or found.is_file():
            return found
        raise InputError(f"{base} is not in diffusers' layout. Use a model such as {VACE_1_3B}.")
    folder = found / names[-1 if low_noise else 0]
    if folder.name.startswith("transformer") and (folder / "config.json").is_file():
        _check_config(json.loads((folder / "config.json").read_bytes()), base, checkpoint)
    return locate(base, patterns=_shards(folder, checkpoint)) / folder.name


def _outline(base: str | Path) -> Path:
    return locate(base, patterns=[_INDEX, *(f"{name}/*.json" for name in FOLDERS)])


def _check_config(config: dict, base: str | Path, checkpoint: Header | None) -> None:
    if "vace_layers" not in config:
        raise InputError(f"{base} has no VACE branch. The base model must be Wan's VACE, such as {VACE_1_3B}.")
    layers, blocks = config["vace_layers"], config["num_layers"]
    if [layer * len(layers) for layer in layers] != list(range(0, blocks * len(layers), blocks)):
        raise InputError(f"{base} adds its VACE hints after blocks {layers}; Wan's VACE spaces them evenly.")
    width = config["num_attention_heads"] * config["attention_head_dim"]
    if checkpoint and width_of(checkpoint) not in (width, None):
        raise InputError(
            f"{base} has width {width} but {checkpoint.source.name} has width {width_of(checkpoint)}. "
            "Use the base model that the checkpoint was trained on."
        )


def _shards(folder: Path, checkpoint: Header | None) -> list[str]:
    index = folder / "diffusion_pytorch_model.safetensors.index.json"
    needed = [part for part in MODEL_PARTS if not (checkpoint and checkpoint.part(part))] or list(MODEL_PARTS)
    if not index.is_file():
        return [f"{folder.name}/*.safetensors"]
    shards = json.loads(index.read_bytes())["weight_map"]
    return sorted({f"{folder.name}/{shard}" for key, shard in shards.items() if part_of(to_released(key)) in needed})
