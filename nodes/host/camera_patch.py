"""Puts the camera adapter on a stock VACE model, through ComfyUI's wrappers.

Conditioning carries only the poses. Their features (335 MB for 81 frames of the 14B model) are computed when sampling
starts and dropped when it ends, so that no cached output holds them.
"""

from typing import Any

import comfy.conds
import comfy.ldm.wan.model
import torch
from comfy import model_management
from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...permavid.errors import InputError
from ...permavid.generation.adapter import CameraAdapter, camera_added
from ...permavid.generation.conditioning import Conditioning
from ...permavid.generation.sampling import NOISE_LEVELS, model_timestep

KEY = "permavid_camera"
"""The key of the adapter among a model's attachments and wrappers, and of the poses in a conditioning."""


def check_vace(model: ModelPatcher) -> None:
    network = model.model.diffusion_model
    if not isinstance(network, comfy.ldm.wan.model.VaceWanModel):
        raise InputError(
            f"The model is a {type(model.model).__name__}, which has no VACE branch. Load Wan2.1-VACE or VACE-Fun."
        )


def has_camera(model: ModelPatcher) -> bool:
    return model.get_attachment(KEY) is not None


def with_camera(model: ModelPatcher, adapter: CameraAdapter) -> ModelPatcher:
    """Make a clone of the model that follows the poses in its conditioning. It replaces any earlier adapter."""
    check_vace(model)
    width = model.model.diffusion_model.dim
    if adapter.width != width:
        raise InputError(
            f"The camera adapter has width {adapter.width} but the model has width {width}. "
            "Use the model that the adapter was trained with (1.3B: 1536, 14B: 5120)."
        )
    adapter = adapter.to(torch.bfloat16 if model_management.should_use_bf16(model.load_device) else torch.float32)
    patched = model.clone()
    patched.set_attachments(KEY, ModelPatcher(adapter, model.load_device, model.offload_device))
    for kind, wrapper in ((WrappersMP.OUTER_SAMPLE, _compute_features), (WrappersMP.DIFFUSION_MODEL, _add_features)):
        patched.remove_wrappers_with_key(kind, KEY)
        patched.add_wrapper_with_key(kind, KEY, wrapper)
    return patched


def _compute_features(executor: Any, *args: Any, **kwargs: Any) -> Any:
    """Compute the adapter's features once for a sampling run, into the guider's own copies of the conditioning."""
    guider = executor.class_obj
    entries = [entry for entries in guider.conds.values() for entry in entries if KEY in entry]
    chunks = {id(entry[KEY]): entry[KEY] for entry in entries}
    features = {key: _features(guider.model_patcher.get_attachment(KEY), chunk) for key, chunk in chunks.items()}
    for entry in entries:
        entry["model_conds"] = {**entry["model_conds"], KEY: features[id(entry[KEY])]}
    return executor(*args, **kwargs)


def _features(adapter: ModelPatcher, chunk: Conditioning) -> comfy.conds.CONDRegular:
    width, height = chunk.size
    rays_and_features = 4 * chunk.latent_shape[2] * width * height * (24 + 2 * adapter.model.width // 256)
    model_management.load_models_gpu([adapter], memory_required=rays_and_features, force_full_load=True)
    return comfy.conds.CONDRegular(adapter.model.features(chunk))


def _add_features(executor: Any, latents: Tensor, timestep: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Run the model with the adapter's features added.

    In half precision the timestep is rounded as in training. ComfyUI may run bf16 weights in fp16.
    """
    if latents.dtype != torch.float32:
        timestep = model_timestep(timestep / NOISE_LEVELS, torch.bfloat16)
    with camera_added(executor.class_obj.patch_embedding, kwargs.pop(KEY, None)):
        return executor(latents, timestep, *args, **kwargs)
