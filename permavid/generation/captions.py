"""A prompt for the video from its current view, by Qwen3-VL."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ..hub import fingerprint, locate_checked

QWEN3_VL = "Qwen/Qwen3-VL-8B-Instruct"
INSTRUCTION = (
    "Describe this scene in one sentence: the place, its main objects, the light and the visual style. "
    "Give only the sentence."
)
MAX_TOKENS = 96
"""The most tokens of a caption, which is ample for one sentence."""
WORKING_BYTES = 2e9
"""The room that the captioner needs on the GPU beside its weights."""


@dataclass(frozen=True)
class QwenCaptioner:
    """Describes a picture in one sentence when it is called.

    The weights are loaded for each caption and dropped after it.
    """

    model: str | Path = QWEN3_VL
    device: str = "auto"

    @property
    def identity(self) -> str:
        return fingerprint(self.model)

    def __call__(self, image: np.ndarray) -> str:
        from .placement import freed_afterwards

        with freed_afterwards():
            return self._caption(Image.fromarray(image))

    def _caption(self, image: Image.Image) -> str:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        from .placement import CPU, fits, pick_device

        folder, device = captioner_folder(self.model), pick_device(self.device)
        processor = AutoProcessor.from_pretrained(folder)
        model = AutoModelForImageTextToText.from_pretrained(folder, dtype="auto", use_safetensors=True)
        model.to(device if fits(model, device, WORKING_BYTES) else CPU)
        chat = [{"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": INSTRUCTION}]}]
        inputs = processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        ).to(model.device)
        tokens = model.generate(**inputs, max_new_tokens=MAX_TOKENS, do_sample=False)
        return " ".join(processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).split())


def captioner_folder(model: str | Path) -> Path:
    """Fetch a captioner, and give its folder. Its configuration is checked before its weights are fetched."""
    expected = f"a vision-language model in transformers' layout, such as {QWEN3_VL}"
    return locate_checked(model, "config.json", b'"vision_config"', expected)
