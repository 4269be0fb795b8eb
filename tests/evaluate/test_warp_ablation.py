"""The ablation of the `vace` generator, and the miniature that it runs on."""

from pathlib import Path

import numpy as np

from permavid import CameraPath
from permavid.engine.intake import Intake
from permavid.evaluate.ablation.model import load_miniature
from permavid.evaluate.ablation.settings import FEATURES
from permavid.evaluate.ablation.stage import Staging
from permavid.evaluate.ablation.trials import long_walk, trials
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


def test_the_long_walk_measures_poses_and_scores_a_jump_at_a_join():
    trial = long_walk(STAGE, 7)
    assert Intake().measures(trial.start.size)

    def score(frames):
        return trial.score(trial.start.remember(trial.path, Chunk(frames), match_colour=False, measure_poses=False))

    offsets = np.arange(len(trial.truth))[:, None, None, None] - 1
    steady, jumping = (score((trial.truth * 0.9 + by).astype(np.uint8)) for by in (10, offsets // 16 % 2 * 20))
    assert steady["joins"] > jumping["joins"] + 5


def test_each_switch_changes_what_the_model_is_shown_or_what_is_stored():
    trial, backbone = long_walk(STAGE, 7), load_miniature(ModelSources(checkpoint=WARP), "cpu", None)
    request = trial.start.request(CameraPath.from_script("forward 2", frames=9))
    shown = {name: one.generator(backbone, SIZE).condition(request).context for name, one in FEATURES.items()}
    differing = {name for name, context in shown.items() if not context.equal(shown["the defaults"])}
    assert differing == {"no overlap"}
    assert len({one.decided_by(trial.start, trial.path[:9]) for one in FEATURES.values()}) == len(FEATURES)


def test_the_warp_miniature_keeps_edits_and_comes_near_its_vae():
    (_, edited, walk), backbone = trials(STAGE, 7, Flat()), load_miniature(ModelSources(checkpoint=WARP), "cpu", None)
    generator = make_generator(backbone)
    scores = [one.score(one.start.move(one.path, generator, predictor=Flat())) for one in (edited, walk)]
    ceiling = walk.score(
        walk.start.remember(walk.path, Chunk(to_frames(backbone.decode(backbone.encode(to_clip(walk.truth))))))
    )
    assert scores[0]["reversion"] == 0 and scores[1]["walk"] > ceiling["walk"] - 1.5
    assert WARP.stat().st_size < 7e6
