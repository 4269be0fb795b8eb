"""The shipped warp miniature in the trials of the ablation."""

from pathlib import Path

import numpy as np

from permavid.evaluate.ablation.stage import Staging, trials
from permavid.evaluate.ablation.study import load_miniature
from permavid.generation.conditioning import to_clip, to_frames
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.generator import Chunk
from permavid.generation.wan import make_generator

SIZE = (64, 32)
STAGE = Staging.of(7, SIZE)
WARP = Path(__file__).parents[2] / "models/miniature/warp.safetensors"


class Flat:
    metric = True

    def predict(self, frames):
        return np.full(frames.shape[:3], 5.0)


def test_the_warp_miniature_keeps_edits_and_comes_near_its_vae():
    (_, edited, walk), backbone = trials(STAGE, 7, Flat()), load_miniature(ModelSources(checkpoint=WARP), "cpu", None)
    generator = make_generator(backbone)
    scores = [one.score(one.start.move(one.path, generator, predictor=Flat())) for one in (edited, walk)]
    ceiling = walk.score(
        walk.start.remember(walk.path, Chunk(to_frames(backbone.decode(backbone.encode(to_clip(walk.truth))))))
    )
    assert scores[0]["reversion"] == 0 and scores[1]["walk"] > ceiling["walk"] - 1.5
    assert WARP.stat().st_size < 7e6
