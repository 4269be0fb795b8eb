"""Edits from a text prompt, by Qwen-Image-Edit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..hub import fingerprint, locate_checked
from ..media.images import as_image

QWEN_IMAGE_EDIT = "Qwen/Qwen-Image-Edit"
WORKING_BYTES = 6e9
"""The room that an edit needs on the GPU beside the weights of the transformer."""


@dataclass(frozen=True)
class QwenEditor:
    """Edits a picture by a prompt when it is called, with the authors' settings. The result has the editor's own size.

    The weights are loaded for each edit and dropped after it, since they are larger than the video model's. Not even
    torch is imported before the first edit, so that a script without one starts quickly.
    """

    model: str | Path = QWEN_IMAGE_EDIT
    device: str = "auto"
    steps: int = 50
    cfg: float = 4.0

    @property
    def identity(self) -> dict[str, Any]:
        return {"model": fingerprint(self.model), "steps": self.steps, "cfg": self.cfg}

    def __call__(self, image: np.ndarray, prompt: str, seed: int = 0) -> np.ndarray:
        from .placement import freed_afterwards

        with freed_afterwards():
            return self._edit(image, prompt, seed)

    def _edit(self, image: np.ndarray, prompt: str, seed: int) -> np.ndarray:
        import torch
        from diffusers import DiffusionPipeline

        from .placement import fits, pick_device

        folder, device = editor_folder(self.model), pick_device(self.device)
        pipeline = DiffusionPipeline.from_pretrained(folder, dtype=torch.bfloat16, use_safetensors=True)
        if device.type != "cpu" and fits(pipeline.transformer, device, WORKING_BYTES):
            pipeline.enable_model_cpu_offload(device=device)
        elif device.type != "cpu":
            pipeline.enable_sequential_cpu_offload(device=device)
        result = pipeline(
            image=Image.fromarray(image),
            prompt=prompt,
            negative_prompt=" " if self.cfg > 1 else None,
            true_cfg_scale=self.cfg,
            num_inference_steps=self.steps,
            generator=torch.Generator().manual_seed(seed),
        )
        return as_image(result.images[0])


def editor_folder(model: str | Path) -> Path:
    """Fetch an editor, and give its folder. Its index is checked before its weights are fetched."""
    expected = f"a Qwen-Image-Edit model in diffusers' layout, such as {QWEN_IMAGE_EDIT}"
    return locate_checked(model, "model_index.json", b'"QwenImageEdit', expected)
