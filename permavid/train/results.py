"""Writing the weights that a run is for, under the released key names."""

from collections.abc import Collection, Mapping
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor

from ..generation.architecture import Part, part_of
from ..generation.settings import Settings
from ..media.files import atomic

MODEL, ADAPTER, LORA, VAE = (f"{name}.safetensors" for name in ("model", "adapter", "lora", "vae"))
LORA_PREFIX = "diffusion_model."


def write_tensors(file: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    """Write a safetensors file whole or not at all, with the usual permissions.

    The library's own let only its owner read.
    """
    with atomic(file) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, partial, metadata)
        partial.chmod(mode)


def write_results(
    folder: Path, tensors: Mapping[str, Tensor], parts: Collection[Part], settings: Settings
) -> list[Path]:
    """Write the model, or else any camera adapter, and a LoRA with the key names that ComfyUI's loader takes."""
    lora = {LORA_PREFIX + name.replace(".default.", "."): x for name, x in tensors.items() if ".lora_" in name}
    model = {name: tensor for name, tensor in tensors.items() if part_of(name) in parts}
    files = {folder / ADAPTER: model, folder / LORA: lora} if lora else {folder / MODEL: model}
    files = {file: content for file, content in files.items() if content}
    for file, content in files.items():
        write_tensors(file, {name: x.cpu().bfloat16() for name, x in content.items()}, settings.metadata())
    return list(files)
