"""Steps of the `memory` preset on the 1.3B model, from files, with 10 references and without text."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from permavid.train.config import load_config
from permavid.train.folder import RunFolder
from permavid.train.run import train

from ..speed import Options
from . import card_of, peak
from .files import Files

CASES = ((0, 81, None), (32, 81, None), (32, 49, 23))
"""The LoRA's rank, the frames, and the free gigabytes."""


def measure(options: Options) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as name:
        inputs = _inputs(Path(name)) | {"preset": "memory", "references": 10, "windows": 1, "steps": 3, "log_every": 1}
        for rank, frames, free in CASES:
            out = Path(name, f"run-{rank}-{frames}")
            unsaved = patch.object(RunFolder, "save")  # A checkpoint would take 20 GB.
            with card_of(free) as held, unsaved, torch.enable_grad():
                train(load_config(None, inputs | {"out": out, "lora_rank": rank, "frames": frames, "workers": 0}))
            seconds = EventAccumulator(str(RunFolder(out).logs)).Reload().Scalars("train/seconds_per_step")[-1].value
            yield {
                "Method": f"LoRA of rank {rank}" if rank else "whole",
                "Frames": str(frames),
                "Free VRAM": f"{free} GB" if free else "all",
                "Peak": peak(held),
                "A step": f"{seconds:.1f} s",
            }


def _inputs(folder: Path) -> dict[str, object]:
    """The clip is small, and is stretched to the model's size."""
    files, data = Files.write(folder), folder / "data"
    dataset = ["dataset", "--clips", "1", "--frames", "140", "--size", "208x120", "--out", str(data)]
    subprocess.run([sys.executable, "-m", "permavid", *dataset], check=True, capture_output=True)
    return {"base_model": files.model, "vae": files.vae, "data": data, "text_encoder": "none"}
