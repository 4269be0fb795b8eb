"""Nodes that load PermaVid's weights."""

import json
from pathlib import Path
from typing import Any

import comfy.sd
import torch
from comfy_api.latest import io
from folder_paths import get_filename_list, get_full_path_or_raise

from ..permavid.errors import InputError
from ..permavid.generation.checkpoint import load_adapter, read_weights
from ..permavid.generation.headers import read_header
from ..permavid.generation.settings import Settings
from .host import progress
from .host.backbone import SETTINGS
from .host.camera_patch import check_vace, with_camera
from .host.declaring import choice, node, output, socket
from .host.mapped import loading_options

NO_BASE = "none"
WEIGHT_TYPES = {"default": None, "fp8_e4m3fn": torch.float8_e4m3fn, "fp8_e5m2": torch.float8_e5m2}
_MODELS = "diffusion_models"
ADAPTER_FOLDERS = ("model_patches", _MODELS)


@node("PermaVidLoadCheckpoint", "Load Checkpoint", "models")
@output(io.Model, "MODEL", "A stock MODEL, with any camera adapter. LoRAs and patches apply as usual.")
def load_checkpoint(
    checkpoint: str = choice(lambda: get_filename_list(_MODELS), "The authors' file, or one that you trained."),
    base_model: str = choice(
        lambda: [*get_filename_list(_MODELS), NO_BASE],
        "Stock Wan2.1-VACE of the same size, for what the checkpoint lacks. A whole model needs none.",
    ),
    weight_dtype: str = choice(WEIGHT_TYPES, "fp8 halves the memory, at some loss of detail."),
) -> io.NodeOutput:
    """Loads a PermaVid checkpoint over stock Wan2.1-VACE, with its settings and any camera adapter."""
    files = [Path(get_full_path_or_raise(_MODELS, name)) for name in (base_model, checkpoint) if name != NO_BASE]
    weights = read_weights(*files)
    adapter = weights.load_adapter()
    if adapter is None and not weights.settings.training:
        raise InputError(f"{checkpoint} holds no camera adapter. Load stock VACE with Load Diffusion Model.")
    model = load_model(files, WEIGHT_TYPES[weight_dtype])
    return _trained(with_camera(model, adapter) if adapter else model, weights.settings)


@node("PermaVidCameraAdapter", "Camera Adapter", "models")
@output(io.Model, "MODEL", "It follows the camera.")
def camera_adapter(
    model: Any = socket(io.Model, "The model that the adapter was trained with: see `permavid convert`."),
    adapter: str = choice(
        lambda: sorted({name for folder in ADAPTER_FOLDERS for name in get_filename_list(folder)}),
        "The adapter's own file or a whole checkpoint, in models/model_patches or diffusion_models.",
    ),
) -> io.NodeOutput:
    """Adds a camera adapter to a VACE model from any loader, such as one for fp8 or GGUF files."""
    check_vace(model)
    folder = next(folder for folder in ADAPTER_FOLDERS if adapter in get_filename_list(folder))
    file = Path(get_full_path_or_raise(folder, adapter))
    return _trained(with_camera(model, load_adapter(file)), read_header(file).settings)


def _trained(model: Any, settings: Settings) -> io.NodeOutput:
    """Attach a checkpoint's settings to its model.

    The generator follows the settings. The size and the VAE come from other nodes, so the user is told.
    """
    model.set_attachments(SETTINGS, settings)
    needs = [settings.size and "at {}×{}".format(*settings.size), settings.vae and f"with its own {settings.vae}"]
    if any(needs):
        progress.say(f"Trained {' '.join(filter(None, needs))}")
    return io.NodeOutput(model)


def load_model(files: list[Path], dtype: torch.dtype | None, **options: Any) -> Any:
    """Load the DiT and the VACE branch as a MODEL. ComfyUI calls this again, with `options`, for a second copy."""
    weights = read_weights(*files)
    sizes = {"text_dim": weights.architecture.text_width, "freq_dim": weights.architecture.time_features}
    metadata = {"config": json.dumps({"transformer": sizes})}
    tensors = weights.state_dict()
    how = loading_options(sum(tensor.numel() for tensor in tensors.values()), dtype)
    model = comfy.sd.load_diffusion_model_state_dict(tensors, how, metadata, **options)
    model.cached_patcher_init = (load_model, (files, dtype))
    return model
