"""CLIP similarity between the frames after a global edit and that edit's prompt."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..hub import locate
from ..memory.shortlist import spread
from .footage import Footage
from .score import Score, Unavailable, needing

CLIP_MODEL = "openai/clip-vit-base-patch32"
_FILES = ("*.json", "*.txt", "model.safetensors", "pytorch_model.bin")
_FRAMES = 32


def prompt_similarity(footage: Footage, model: str | Path, device: str) -> Score:
    """100 times the cosine, over up to 32 frames from each global edit to the next."""
    edits = [edit for edit in footage.edits if edit.scope == "global"]
    if not any(edit.prompt for edit in edits):
        raise Unavailable("It needs the edit's prompt.")
    cosines, by_frame = _load(model, device), dict[int, float]()
    for edit, end in zip(edits, [*(edit.frame for edit in edits[1:]), len(footage)], strict=True):
        if edit.prompt and end > edit.frame:
            frames = spread(np.arange(edit.frame, end), _FRAMES).tolist()
            by_frame.update(zip(frames, cosines(list(footage.read(frames)), edit.prompt), strict=True))
    return Score.mean(by_frame, "No frame shows an edit that has a prompt.")


def _load(name: str | Path, device: str) -> Callable[[list[np.ndarray], str], list[float]]:
    with needing(f"the CLIP model {name}"):
        folder = locate(name, patterns=_FILES)
        import torch
        from transformers import CLIPModel, CLIPProcessor

        processor, model = CLIPProcessor.from_pretrained(folder), CLIPModel.from_pretrained(folder)

    from ..generation.placement import pick_device

    torch.nn.Module.to(model, pick_device(device))
    text = {"truncation": True, "max_length": model.config.get_text_config().max_position_embeddings}

    @torch.inference_mode()
    def cosines(images: list[np.ndarray], prompt: str) -> list[float]:
        output = model(**processor(text=[prompt], images=images, return_tensors="pt", **text).to(model.device))
        return (100 * output.image_embeds @ output.text_embeds[0]).tolist()

    return cosines
