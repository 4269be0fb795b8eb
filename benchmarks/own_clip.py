"""Whether a LoRA on the warp miniature helps on frames that it never saw: python -m benchmarks.own_clip DATA LORA

DATA is the dataset of one clip that the LoRA was trained on. From each of several frames in the clip's held-out end,
a world of all the frames so far generates the next 16, with and without the LoRA.
"""

import argparse
from pathlib import Path

import numpy as np
from support.measures.miniature import WARP

from permavid import World
from permavid.evaluate.ablation.stage import last_frames
from permavid.evaluate.ablation.study import load_miniature
from permavid.evaluate.score import Estimate
from permavid.evaluate.similarity import psnr
from permavid.generation.conditioning import to_clip, to_frames
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.wan import Vace
from permavid.train.config import load_config
from permavid.train.data.feed import Feed

FRAMES = 16


def measure(data: Path, lora: Path, base: Path = WARP) -> dict[str, list[float]]:
    """The PSNR of each chunk."""
    config = load_config(settings={"preset": "warp", "base_model": base, "data": data, "out": lora.parent})
    (clip,), scores = Feed(config).held_out, dict[str, list[float]]()
    plain, tuned = (load_miniature(ModelSources(base, loras=loras), "cpu", None) for loras in ((), ((lora, 1.0),)))
    images, depths = clip.frames(range(len(clip)), config.size), clip.depths(range(len(clip)), config.size)
    for now in range(clip.first_start, len(clip) - FRAMES, 3):
        world = World.from_footage(images[: now + 1], depths[: now + 1], clip.path[: now + 1], camera_scale=1)
        path, truth = clip.path[now : now + FRAMES + 1], images[now : now + FRAMES + 1]
        clips = {
            "the miniature": last_frames(world.move(path, Vace(plain)), FRAMES),
            "with the LoRA": last_frames(world.move(path, Vace(tuned)), FRAMES),
            "the truth through the VAE": to_frames(plain.decode(plain.encode(to_clip(truth))))[1:],
        }
        for name, frames in clips.items():
            scores.setdefault(name, []).append(float(np.mean([*map(psnr, frames, truth[1:])])))
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.own_clip", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("lora", type=Path)
    parser.add_argument("--base-model", type=Path, default=WARP)
    args = parser.parse_args()
    scores = measure(args.data, args.lora, args.base_model)
    for name, values in scores.items():
        print(f"{name}: {np.mean(values):.2f} dB")
    gains = np.subtract(scores["with the LoRA"], scores["the miniature"])
    print(f"Gain: {Estimate.of(gains.tolist()).text('{:+.2f}')} dB; {(gains > 0).sum()} of {len(gains)} chunks improve")


if __name__ == "__main__":
    main()
