"""Prompts as Wan reads them."""

from collections.abc import Sequence
from pathlib import Path

import torch
from diffusers.pipelines.wan.pipeline_wan_vace import prompt_clean
from torch import Tensor
from transformers import AutoTokenizer, UMT5EncoderModel

from ..placement import CPU, fits
from ..sampling import TEXT_TOKENS

CACHED_PROMPTS = 32
"""How many encoded prompts are kept, at up to 8 MB each."""
WORKING_BYTES = 1e9
"""The room that the text encoder needs on the GPU beside its weights."""


class TextEncoder:
    """Encodes prompts with umT5, from a folder that holds `text_encoder` and `tokenizer`.

    Its 11 GB are loaded only for prompts that it hasn't seen lately, and are dropped at once.
    """

    def __init__(self, folder: Path, device: torch.device = CPU) -> None:
        self.folder, self.device = folder, device
        self._known: dict[str, Tensor] = {}

    def __call__(self, prompts: Sequence[str]) -> list[Tensor]:
        """Encode each prompt as a float32 tensor of tokens × 4096, not yet padded."""
        new = self._encode([prompt for prompt in dict.fromkeys(prompts) if prompt not in self._known])
        found = {prompt: new[prompt] if prompt in new else self._known.pop(prompt) for prompt in dict.fromkeys(prompts)}
        self._known = dict(list((self._known | found).items())[-CACHED_PROMPTS:])
        return [found[prompt] for prompt in prompts]

    @torch.no_grad()
    def _encode(self, prompts: list[str]) -> dict[str, Tensor]:
        if not prompts:
            return {}
        tokenizer = AutoTokenizer.from_pretrained(self.folder / "tokenizer")
        model = UMT5EncoderModel.from_pretrained(self.folder / "text_encoder", dtype="auto", use_safetensors=True)
        device = self.device if fits(model, self.device, WORKING_BYTES) else CPU
        model.to(device)
        encoded = {}
        for prompt in prompts:
            tokens = tokenizer(prompt_clean(prompt), truncation=True, max_length=TEXT_TOKENS, return_tensors="pt")
            encoded[prompt] = model(tokens.input_ids.to(device)).last_hidden_state[0].cpu().float()
        return encoded
