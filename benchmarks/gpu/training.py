"""Training steps on the 1.3B model, from files, with 10 references and without text."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from permavid import CameraPath
from permavid.media.images import write_image
from permavid.scenes import make_scene
from permavid.train.config import Config, load_config
from permavid.train.data.feed import Feed
from permavid.train.folder import RunFolder
from permavid.train.run import train
from permavid.train.synthesis.policies import walk
from permavid.train.synthesis.recording import square_lens
from permavid.train.synthesis.routes import Routes

from . import Options, Scale, card_of, peak
from .files import Files

CASES = (
    ("warp", 32, 53, 23),
    ("warp", 0, 53, None),
    ("memory", 32, 49, 23),
    ("memory", 32, 81, None),
    ("memory", 0, 81, None),
)
"""The preset, the LoRA's rank, the frames, and the free gigabytes."""
STEPS, WARM_UP = 5, 2


def measure(options: Options) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as name:
        inputs = _inputs(Path(name)) | {"references": 10, "windows": STEPS, "steps": STEPS, "log_every": 1}
        for preset, rank, frames, free in CASES:
            case = {
                "preset": preset,
                "lora_rank": rank,
                "frames": frames,
                "out": Path(name, f"{preset}{rank}-{frames}"),
            }
            case |= {} if preset == "warp" else {"workers": 0}
            config, unsaved = load_config(None, inputs | case), patch.object(RunFolder, "save")  # That takes 20 GB.
            with card_of(free) as held, unsaved, torch.enable_grad():
                train(config)
            logs = EventAccumulator(str(RunFolder(config.out).logs)).Reload()
            step, waiting = (
                np.mean([event.value for event in logs.Scalars(f"train/seconds_{tag}")[WARM_UP:]])
                for tag in ("per_step", "waiting_for_samples")
            )
            yield {
                "Preset": preset,
                "Method": f"LoRA of rank {rank}" if rank else "whole",
                "Frames": str(frames),
                "Free VRAM": f"{free} GB" if free else "all",
                "Peak": peak(held),
                "A step": f"{step:.1f} s",
                "Of which waiting for the loader": f"{waiting:.2f} s",
                "Samples a second, by one worker": f"{_loader_rate(config):.2f}",
            }


def _loader_rate(config: Config) -> float:
    samples, began = Feed(config).endless(), time.perf_counter()
    for _ in range(STEPS):
        next(samples)
    return STEPS / (time.perf_counter() - began)


def _inputs(folder: Path) -> dict[str, object]:
    """The clip is small, and is stretched to the model's size before any warping."""
    files, data, size = Files.write(folder, Scale(), camera=False), folder / "data", (208, 120)
    scene = make_scene(0, "room")
    path = CameraPath(walk(Routes(scene.floor), "navigate", 140, np.random.default_rng(0)), square_lens(size))
    images, depths = scene.render(path, size)
    for number, image in enumerate(images):
        write_image(data / "frames" / f"{number}.png", image)
    np.save(data / "depth.npy", depths)
    path.save(data / "poses.txt")
    (data / "clips.csv").write_text("video,poses,depth,prompt\nframes,poses.txt,depth.npy,a room\n")
    models = {"base_model": files.model, "vae": files.vae, "text_encoder": "none"}
    return models | {"data": data, "depth_kind": "metres", "validation_clips": 0}
