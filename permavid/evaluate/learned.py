"""The scores that need a trained network of their own: CLIP's similarity to an edit's prompt, and VBench's quality.

VBench pins transformers 4.33 and NumPy 1, so it can't be installed beside PermaVid, and runs in its own environment.
"""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import numpy as np

from ..hub import locate
from ..media.video import write_video
from ..memory.shortlist import spread
from .footage import Footage
from .score import Score, Unavailable, needing

CLIP_MODEL = "openai/clip-vit-base-patch32"
_FILES = ("*.json", "*.txt", "model.safetensors", "pytorch_model.bin")
_FRAMES = 32
"""The most frames after each edit that CLIP scores."""
PYTHON = "PERMAVID_VBENCH_PYTHON"
"""The environment variable that names the interpreter of VBench's own environment."""
DIMENSIONS = (
    "subject_consistency",
    "background_consistency",
    "motion_smoothness",
    "dynamic_degree",
    "aesthetic_quality",
    "imaging_quality",
)
"""The scores that VBench offers for videos made without its own prompts."""
_PROGRAM = """
import pathlib, sys, torch, vbench
device, video, folder, *dimensions = sys.argv[1:]
suite = pathlib.Path(vbench.__file__).with_name("VBench_full_info.json")
bench = vbench.VBench(torch.device(device), str(suite), folder)
bench.evaluate(video, "video", dimension_list=dimensions, mode="custom_input")
"""


def prompt_similarity(footage: Footage, model: str | Path, device: str) -> Score:
    """Score how well the frames after each global edit suit its prompt, as 100 times CLIP's cosine."""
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


def vbench_scores(footage: Footage, device: str) -> dict[str, Score]:
    if not (python := shutil.which(str(Path(os.environ.get(PYTHON, "")).expanduser()))):
        raise Unavailable(f"It needs the package vbench in an environment of its own, whose python {PYTHON} names.")

    from ..generation.placement import pick_device

    where = pick_device(device)
    with tempfile.TemporaryDirectory() as folder:
        video = Path(folder, "video.mp4")
        write_video(video, footage.read(range(len(footage))), crf=10)
        command = [python, "-I", "-c", _PROGRAM, str(where), str(video), folder, *DIMENSIONS]
        if (run := subprocess.run(command, capture_output=True, text=True, errors="replace")).returncode:
            cause = run.stderr.strip().rpartition("\n")[2]
            raise Unavailable(f"VBench stopped: {cause}")
        results = json.loads(Path(folder, "video_eval_results.json").read_bytes())
    values = {name: float(results[name][0]) for name in DIMENSIONS}
    return {f"vbench.{name}": Score(value) for name, value in ({"average": fmean(values.values())} | values).items()}
