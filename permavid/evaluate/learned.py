"""The scores that need a trained network: LPIPS, CLIP's similarity to an edit's prompt, and VBench's quality.

VBench pins transformers 4.33 and NumPy 1, so it can't be installed beside PermaVid, and runs in its own environment.
"""

import json
import logging
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import fmean

import numpy as np

from ..hub import locate
from ..media.video import write_video
from ..memory.shortlist import spread
from .footage import Footage
from .score import Score
from .similarity import Measure

logger = logging.getLogger(__name__)

_ALEXNET = "checkpoints/alexnet-owt-7be5be79.pth"
_CLIP_MODEL = "openai/clip-vit-base-patch32"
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


class Unavailable(Exception):
    """A metric's package or weights can't be had. The metric is then missing; nothing stands in for it."""


@contextmanager
def _needing(what: str) -> Iterator[None]:
    """Turn a failure to import a metric's package, or to load its weights, into `Unavailable`."""
    try:
        yield
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise Unavailable(f"It needs {what} ({' '.join(str(error).split())[:200]}).") from error


def load_lpips(device: str) -> Measure:
    """Load torchmetrics' LPIPS with AlexNet, as a measure between two pictures."""
    with _needing("the package torchmetrics"):
        import torch
        from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity

    from ..generation.placement import pick_device

    where = pick_device(device)
    if not Path(torch.hub.get_dir(), _ALEXNET).is_file():
        logger.warning("Downloading AlexNet for LPIPS: 0.24 GB.")
    with _needing("AlexNet's weights"), redirect_stdout(StringIO()):  # torch announces downloads amid our JSON.
        network = LearnedPerceptualImagePatchSimilarity("alex").net.to(where)

    @torch.inference_mode()
    def measure(a: np.ndarray, b: np.ndarray) -> float:
        pictures = torch.from_numpy(np.stack([a, b])).to(where).permute(0, 3, 1, 2) / 127.5 - 1
        return float(network(pictures[:1], pictures[1:]))

    return measure


def prompt_similarity(footage: Footage, name: str | Path | None, device: str) -> Score:
    """Score how well the frames after each global edit suit its prompt, as 100 times the cosine of a CLIP model."""
    edits, name = [edit for edit in footage.edits if edit.scope == "global"], name or _CLIP_MODEL
    if not any(edit.prompt for edit in edits):
        raise Unavailable("It needs the edit's prompt.")
    with _needing(f"the CLIP model {name}"):
        folder = locate(name, patterns=_FILES)
        import torch
        from transformers import CLIPModel, CLIPProcessor

        processor, model = CLIPProcessor.from_pretrained(folder), CLIPModel.from_pretrained(folder)

    from ..generation.placement import pick_device

    torch.nn.Module.to(model, pick_device(device))
    text = {"truncation": True, "max_length": model.config.get_text_config().max_position_embeddings}
    by_frame: dict[int, float] = {}
    for edit, end in zip(edits, [*(edit.frame for edit in edits[1:]), len(footage)], strict=True):
        if edit.prompt and end > edit.frame:
            frames = spread(np.arange(edit.frame, end), _FRAMES).tolist()
            inputs = processor(text=[edit.prompt], images=list(footage.read(frames)), return_tensors="pt", **text)
            with torch.inference_mode():
                output = model(**inputs.to(model.device))
            by_frame.update(zip(frames, (100 * output.image_embeds @ output.text_embeds[0]).tolist(), strict=True))
    return Score.mean(by_frame, "No frame shows an edit that has a prompt.")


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
