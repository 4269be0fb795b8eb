"""A step of the 14B model in ComfyUI's sampler, as the host runs it and as the Wan Generator node does."""

import runpy
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import torch
from support.comfy_source import ROOT, comfyui_folder

from ..speed.support.sizes import WAN_14B
from ..speed.support.twins import random_tensors
from . import GPU, Options, Watch

LATENT = (13, 60, 104)


def measure(options: Options) -> Iterator[dict[str, str]]:
    sys.path.insert(0, str(comfyui_folder()))
    model = import_module("comfy.sd").load_diffusion_model_state_dict(random_tensors(WAN_14B.shapes(), GPU), {})
    runpy.run_path(str(ROOT / "nodes/host/attention.py"))["use_fastest_attention"](ours := model.clone())
    for name, patched in (("ComfyUI's own attention", model), ("Wan Generator", ours)):
        watch, noise = Watch(), torch.randn(1, 16, *LATENT)
        inputs = _conditioning(), _conditioning(), torch.zeros_like(noise)
        with torch.inference_mode():
            import_module("comfy.sample").sample(patched, noise, 3, 5, "euler", "simple", *inputs, callback=watch.mark)
        yield {"Model": name, "A step": f"{watch.read().step:.2f} s"}


def _conditioning() -> list[Any]:
    control = {"vace_frames": [torch.randn(1, 32, *LATENT)], "vace_mask": [torch.ones(1, 64, *LATENT)]}
    return [[torch.randn(1, 512, WAN_14B.text_width), control | {"vace_strength": [1.0]}]]
