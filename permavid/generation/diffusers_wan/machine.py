"""Whether this machine can run a model, asked before its tens of gigabytes are downloaded."""

import importlib.util
import logging
import math
import shutil
from collections.abc import Iterator
from pathlib import Path

import psutil
import torch

from ...errors import InputError
from ...hub import check_disk, is_local, locate, missing_files
from ..architecture import LARGE_LAYERS, SMALLEST_STOCK_WIDTH, WAN_1_3B, WAN_14B, Architecture
from ..checkpoint import Weights
from ..placement import pick_device, pick_dtype
from ..settings import Settings
from .drafts import DRAFTS
from .layouts import FOLDERS, MODEL_PARTS, VACE_1_3B, VACE_14B, VACE_FUN, expert_folders
from .sources import RELEASED, RELEASED_FILE, ModelSources, base_for, local_checkpoint

logger = logging.getLogger(__name__)

_Size = tuple[Architecture, int]
"""A model's architecture and its number of experts."""
_STOCK = {VACE_1_3B: (WAN_1_3B, 1), VACE_14B: (WAN_14B, 1), VACE_FUN: (WAN_14B, 2)}
_CUDA_TORCH = "https://pytorch.org/get-started/locally"
_TEXT_ENCODER_BYTES = 11.4e9
_EDITOR_BYTES = 58e9
"""The size of Qwen-Image-Edit, which stands for any editor that is not yet on this disk."""
_CGROUP = Path("/sys/fs/cgroup")


def check_machine(
    sources: ModelSources | None,
    weights: Weights | None,
    device: str = "auto",
    offload: str = "auto",
    editor: str | None = None,
) -> None:
    """Check the card, the RAM and the disk for a video model, and for an `editor` that the run is sure to need.

    `weights` are what `check_local` found. A doubt about the card or the RAM is an error while there is still something
    to download and the user has left that choice to us. Otherwise it is a warning.
    """
    where, size = pick_device(device), _size_of(sources, weights) if sources else None
    if sources and sources.quantize:
        _check_quantization(sources.quantize, where)
    wanted = [*(_downloads(sources, size) if sources else ()), *([(editor, None)] if editor else ())]
    missing = sum({file: length for one in wanted for file, length in missing_files(*one).items()}.values())
    large = sources is not None and (not size or size[0].width >= SMALLEST_STOCK_WIDTH)
    doubts = (
        (large and _card_fault(where, device), device, "--device cpu"),
        (_ram_fault(sources if large else None, size, editor, where), offload, "--offload block"),
    )
    for fault, chosen, option in doubts:
        if fault and missing and chosen == "auto" and sources:
            raise InputError(f"{fault} To download {missing / 1e9:.1f} GB and go on all the same, add {option}.")
        if fault:
            logger.warning(fault)
    check_disk(missing)


def _check_quantization(quantize: str, device: torch.device) -> None:
    if quantize == "fp8" and (device.type != "cuda" or torch.cuda.get_device_capability(device) < (8, 9)):
        raise InputError("fp8 products need an RTX 40 card, an H100 or a later one. Use --quantize int8.")
    if not importlib.util.find_spec("torchao"):
        raise InputError("--quantize needs the torchao package: pip install torchao")


def _card_fault(device: torch.device, asked: str) -> str | None:
    """Say why the model would run on the CPU, and what to do about it."""
    if device.type != "cpu":
        return None
    slow = "On a CPU, one chunk of a full-size Wan takes hours or days. --generator preview needs no model."
    if asked != "auto":
        return slow
    if not shutil.which("nvidia-smi"):
        return f"Torch finds no GPU on this machine. {slow}"
    if torch.version.cuda is None:
        return (
            f"This machine has NVIDIA's driver, but torch {torch.__version__} was built without CUDA, as PyPI's is on "
            f"Windows. Uninstall torch and torchvision, and install them with the command at {_CUDA_TORCH}. {slow}"
        )
    return (
        f"Torch was built for CUDA {torch.version.cuda} and sees no card. Check CUDA_VISIBLE_DEVICES, and that "
        f"nvidia-smi shows the card and that CUDA version or a later one; if not, update the driver. {slow}"
    )


def _ram_fault(
    sources: ModelSources | None, size: _Size | None, editor: str | None, device: torch.device
) -> str | None:
    """Say so if the RAM can't hold the video model together with the text encoder, or with the editor.

    Those two are each loaded for one use and dropped, so they never count together.
    """
    held, visitors = 0, {}
    if sources and size:
        for name, shape in size[0].shapes().items():
            value_bytes = 1 if sources.quantize and LARGE_LAYERS.search(name) else pick_dtype(device).itemsize
            held += size[1] * value_bytes * math.prod(shape)
    if sources and sources.text_encoder != "none":
        visitors["the text encoder"] = _TEXT_ENCODER_BYTES
    if editor:
        files = locate(editor).rglob("*.safetensors") if is_local(editor) else None
        visitors["the editor"] = sum(file.stat().st_size for file in files) if files else _EDITOR_BYTES
    visitor, extra = max(visitors.items(), key=lambda entry: entry[1], default=("", 0))
    if held + extra <= (ram := _ram()):
        return None
    parts = [f"{amount / 1e9:.0f} GB for {name}" for name, amount in (("the model", held), (visitor, extra)) if amount]
    advice = "give edits as pictures (image=FILE)" if visitor == "the editor" else "use the 1.3B model or --quantize"
    return (
        f"This run needs {(held + extra) / 1e9:.0f} GB of RAM ({' and '.join(parts)}), and has {ram / 1e9:.0f} GB with "
        f"swap. Add more, or {advice}."
    )


def _ram() -> int:
    """Count the RAM and swap that this process may use. In a container, psutil reports the host's."""

    def limited(total: int, *names: str) -> int:
        texts = [file.read_text().strip() for name in names if (file := _CGROUP / name).is_file()]
        return min([total, *(int(text) for text in texts if text.isdigit())])

    memory = limited(psutil.virtual_memory().total, "memory.max", "memory/memory.limit_in_bytes")
    return memory + limited(psutil.swap_memory().total, "memory.swap.max")


def _size_of(sources: ModelSources, weights: Weights | None) -> _Size | None:
    """Find the architecture and the number of experts, if they can be told without a download."""
    if weights:
        two = sources.named_low_noise or (sources.base and len(expert_folders(sources.base)) == 2)
        return weights.architecture, 2 if two else 1
    return _STOCK.get(str(_base_of(sources)))


def _base_of(sources: ModelSources) -> str | Path | None:
    """Name the base model, or None if the checkpoint needs none or must be fetched to tell which."""
    header = local_checkpoint(sources.checkpoint)
    if sources.checkpoint and not (header or sources.base):
        return VACE_14B if sources.checkpoint == RELEASED else None
    return base_for(sources.base, header)


def _downloads(sources: ModelSources, size: _Size | None) -> Iterator[tuple[str | Path, list[str] | None]]:
    """List what `fetch` is sure to download, as names and file patterns. The rest is checked as its turn comes."""
    base, checkpoint = _base_of(sources), sources.checkpoint
    header, shards = local_checkpoint(checkpoint), [f"{folder}/*" for folder in FOLDERS]
    if checkpoint:
        yield (RELEASED_FILE if checkpoint == RELEASED else checkpoint), None
    if base and (not checkpoint or (header and not any(map(header.part, MODEL_PARTS)))):
        yield base, shards
    if sources.named_low_noise:
        yield sources.named_low_noise, shards
    draft = DRAFTS.get((size[0].width, size[1])) if size and sources.fast else None
    yield from ((name, None) for name in (*(name for name, _ in sources.all_loras), *(draft.loras if draft else ())))
    if size is None or size[0].width < SMALLEST_STOCK_WIDTH:
        return
    settings, stock = header.settings if header else Settings(), sources.base if sources.base == VACE_14B else VACE_1_3B
    local = [part for part in ("vae", "text_encoder") if sources.base and Path(sources.base, part).is_dir()]
    if sources.vae or not (settings.vae or "vae" in local):
        yield sources.vae or stock, ["vae/*"]
    if sources.text_encoder != "none" and (
        sources.text_encoder or (settings.uses_text and "text_encoder" not in local)
    ):
        yield sources.text_encoder or stock, ["text_encoder/*", "tokenizer/*"]
