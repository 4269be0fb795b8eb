"""A generator from ComfyUI's own nodes for Wan's image-to-video model and the Uni3C ControlNet.

Uni3C learned to follow a point cloud of one picture, drawn from each new pose: all known colour but that of depth
edges, gray holes, and the real picture first. Warped memory is drawn in that way, but from every frame so far.
It is also given the mask of the holes and the camera's rays, which ComfyUI's own node leaves out.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import comfy.ldm.wan.uni3c
import comfy.sample
from torch import Tensor

from ...permavid.errors import InputError
from ...permavid.generation.conditioning import to_frames
from ...permavid.generation.control import control_for
from ...permavid.generation.generator import Chunk, ChunkRequest
from ...permavid.generation.uni3c import mask_and_rays
from ...permavid.generation.wan import never_empty
from ...permavid.media.images import resize, size_of
from . import made, tensors
from .sampler import Sampler, check_vae
from .stock import outputs, stock

_I2V_CHANNELS = 36


@dataclass(eq=False)
class Uni3C:
    model: Any
    controlnet: Any
    text: Callable[[str], Any]
    """Turns a prompt into its CONDITIONING."""
    clip_vision: Any
    vae: Any
    strength: float
    sampler: Sampler
    needs_depth = True
    chunk_frames = 81

    def __post_init__(self) -> None:
        check_vae(self.vae)
        self.identity = {
            "name": "uni3c",
            "graph": made.identity(),
            "steps": self.sampler.steps,
            "cfg": self.sampler.cfg,
        }

    def generate(self, request: ChunkRequest) -> Chunk:
        control = control_for(replace(request, plate=None), overlap=1, sure_only=False)
        frames, (width, height) = control.colour, size_of(control.mask[0])
        frames[0] = resize(request.first_frame, (width, height))
        render = tensors.image_batch(frames, len(frames), (width, height))
        positive, negative, empty = outputs(
            "WanImageToVideo",
            positive=self.text(never_empty(request.prompt)),
            negative=self.text(self.sampler.negative_prompt),
            vae=self.vae,
            width=width,
            height=height,
            length=len(frames),
            start_image=render[:1],
            clip_vision_output=stock("CLIPVisionEncode", clip_vision=self.clip_vision, image=render[:1], crop="none"),
        )
        guidance = {"model_patch": self.controlnet, "render_video": render, "strength": self.strength}
        guided = stock("WanUni3CControlnetApply", model=self.model, vae=self.vae, **guidance)
        noise = comfy.sample.prepare_noise(empty["samples"], request.seed)
        with _also_given(self.controlnet.model, mask_and_rays(control.mask, request.path)):
            latents = self.sampler.sample([guided], noise, positive, negative, request.seed, request.on_step)
        return Chunk(to_frames(self.vae.decode(latents).movedim(-1, 1).float().mul_(2).sub_(1)))


@contextmanager
def _also_given(controlnet: Any, channels: Tensor) -> Iterator[None]:
    """Give the ControlNet a mask and rays with each input. ComfyUI's model takes them, but its patch passes none."""
    process = controlnet.process_input
    controlnet.process_input = lambda latents: process(latents, *channels.to(latents.device).split([1, 6], dim=1))
    try:
        yield
    finally:
        del controlnet.process_input


def check_pair(model: Any, controlnet: Any) -> None:
    """Refuse a model and a patch that don't go together, before a chunk is warped and encoded for them."""
    network, patch = model.model.diffusion_model, controlnet.model
    if not isinstance(patch, comfy.ldm.wan.uni3c.WanUni3CControlnet):
        raise InputError("The model patch is not Uni3C. Load Wan21_Uni3C_controlnet_fp16.safetensors.")
    if getattr(network, "in_dim", None) != _I2V_CHANNELS or getattr(network, "img_emb", None) is None:
        raise InputError("Uni3C guides Wan 2.1's image-to-video model, and this is another. Load Wan2.1-I2V-14B.")
    if network.dim != (width := patch.proj_out[0].out_features):
        raise InputError(f"Uni3C is for a model of width {width}, and this has {network.dim}. Load Wan2.1-I2V-14B.")
