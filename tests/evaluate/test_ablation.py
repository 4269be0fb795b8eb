import json
from pathlib import Path

import pytest
from support.posed_clips import turning

from permavid.cli import main
from permavid.evaluate.ablation import probe
from permavid.evaluate.ablation.stage import Staging, trials
from permavid.evaluate.ablation.study import CEILING, MEMORIES, Summary, load_miniature
from permavid.generation.conditioning import to_clip
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.generator import Chunk
from permavid.media.images import read_image

SIZE = (64, 32)
MINIATURE = Path(__file__).parents[2] / "models/miniature/model.safetensors"


class Brightness:
    """Reads depth from the picture, so that other pictures give other depth."""

    metric = True

    def predict(self, frames):
        return 1 + frames.mean(axis=3) / 25


@pytest.fixture(scope="module")
def scene():
    stage = Staging.of(7, SIZE)
    return stage, trials(stage, 7, Brightness())


def scored(trial, frames):
    return trial.score(trial.start.remember(trial.path, Chunk(frames), match_colour=False))


def test_a_perfect_model_gets_perfect_scores(scene):
    relit, edited, walk = scene[1]
    assert scored(relit, relit.truth)["appearance"] == 100
    assert scored(edited, edited.truth) == {"return": 100, "reversion": 0}
    assert scored(walk, walk.truth) == {"walk": 100}


def test_structure_is_the_probes_reading_against_true_depth():
    stage, reader = Staging.of(7, SIZE), Brightness()
    relit = trials(stage, 7, reader)[0]
    guessed = scored(relit, relit.truth)["structure"]
    reader.predict = lambda frames: stage.film(relit.path)[1][-len(frames) :]
    assert guessed < 20 and scored(relit, relit.truth)["structure"] == 100


def test_a_model_that_brings_back_the_old_scene_loses(scene):
    stage, (relit, edited, _) = scene
    assert scored(relit, stage.film(relit.path)[0])["appearance"] < 25
    assert scored(edited, stage.film(edited.path)[0])["reversion"] == 1


def test_after_the_global_edit_each_setting_offers_its_own_kind_of_memory(scene):
    relit = scene[1][0]
    offered = {name: relit.start.memory.retrieve(relit.path[:17], one) for name, one in MEMORIES.items()}
    kinds = {name: {reference.modality for reference in references} for name, references in offered.items()}
    assert (kinds["disentangled"], kinds["entangled"], kinds["none"]) == ({"depth"}, {"rgb"}, set())
    assert len(offered["disentangled"]) < len(offered["fill to 10"]) == 10


def test_differences_are_taken_scene_by_scene():
    scenes = [{name: {"walk": level + 2.0 * (name == "none")} for name in MEMORIES} for level in (10, 20, 30, 40)]
    summary = Summary(scenes)
    mean = summary.means()["none"]["walk"]
    assert mean.low < 20 and mean.mean == 27 and mean.high > 34
    assert summary.differences()["none"]["walk"] == (2, 2, 2, 4)
    assert "| none | +2.00 (+2.00 to +2.00) |" in summary.text()


def test_dropping_idle_blocks_changes_no_latent_and_no_pixel():
    sources, clip = ModelSources(checkpoint=MINIATURE), to_clip(Staging.of(0, SIZE).film(turning(range(5)))[0])
    whole, lean = DiffusersBackbone.load(sources, device="cpu"), load_miniature(sources, "cpu", None)
    latents = whole.encode(clip)
    assert len(list(lean.codec.vae.modules())) < len(list(whole.codec.vae.modules()))
    assert latents.equal(lean.encode(clip)) and whole.decode(latents).equal(lean.decode(latents))


def test_the_command_runs_the_shipped_miniature(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(probe, "STEPS", 10)
    options = ["--scenes", "1", "--first-scene", "1000", "--steps", "2", "--picture", str(tmp_path / "sheet.png")]
    assert main(["ablation", str(MINIATURE), *options, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    (scores,) = result["scenes"]
    assert result["means"].keys() == {*MEMORIES, CEILING} and read_image(tmp_path / "sheet.png").shape[0] > 7 * 32
    assert scores[CEILING]["walk"] > scores["disentangled"]["walk"] > scores["none"]["walk"]
    assert scores["entangled"]["walk"] == scores["disentangled"]["walk"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "no miniature"),
        (["--scenes", "0"], "1 or more scenes"),
        (["--first-scene", str(2**31)], "seeds from 0"),
        (["--picture", "sheet.gif"], ".png"),
    ],
)
def test_bad_input_is_refused(options, message, golden, capsys):
    assert main(["ablation", str(golden / "tiny_permavid.safetensors"), *options]) == 1
    assert message in capsys.readouterr().err
