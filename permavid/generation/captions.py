"""A prompt for the video from its current view, by Qwen3-VL."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ..hub import locate
from .placement import CPU, fits, pick_device

QWEN3_VL = "Qwen/Qwen3-VL-8B-Instruct"
INSTRUCTION = (
    "Describe this scene in one sentence: the place, its main objects, the light and the visual style. "
    "Give only the sentence."
)
MAX_TOKENS = 96
WORKING_BYTES = 2e9


@dataclass(frozen=True)
class QwenCaptioner:
    """`(image) -> str`. The weights are loaded for each caption and dropped after it."""

    model: str | Path = QWEN3_VL
    device: str = "auto"

    def __call__(self, image: np.ndarray) -> str:
        try:
            return self._caption(Image.fromarray(image))
        finally:
            torch.cuda.empty_cache()

    def _caption(self, image: Image.Image) -> str:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        folder, device = locate(self.model), pick_device(self.device)
        processor = AutoProcessor.from_pretrained(folder)
        model = AutoModelForImageTextToText.from_pretrained(folder, dtype="auto", use_safetensors=True)
        model.to(device if fits(model, device, WORKING_BYTES) else CPU)
        chat = [{"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": INSTRUCTION}]}]
        inputs = processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        ).to(model.device)
        tokens = model.generate(**inputs, max_new_tokens=MAX_TOKENS, do_sample=False)
        return " ".join(processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).split())
