import argparse
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.depth_weights import write_tiny_depth_model
from support.tiny_models import GOLDEN_BRANCH, GOLDEN_CHECKPOINT, random_tensors, write_stock_file, write_vae_file

from permavid import CameraPath, World
from permavid.cli import models
from permavid.errors import InputError
from permavid.generation.architecture import adapter_shapes
from permavid.generation.diffusers_wan import sources
from permavid.generation.sampling import Sampling
from permavid.generation.settings import Settings
from permavid.generation.wan import PLAIN_PROMPT, PermaVid, Vace, control_for
from permavid.media.video import read_frames

TURN = CameraPath.from_script("turn left 20 for 5 frames")


def parse(*argv, video=True):
    parser = argparse.ArgumentParser()
    models.add_model_options(parser, video)
    return models.ModelOptions.of(parser.parse_args(list(map(str, argv))))


def load(*argv):
    args = parse(*argv, "--device", "cpu")
    models.check_models(args)
    return models.load_generator(args)


def test_the_options_import_nothing_heavy():
    code = (
        "import sys, permavid.cli.models, permavid.cli.convert; sys.exit(bool({'torch', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_editor_and_the_captioner_need_no_torch_until_they_run():
    code = "import sys, permavid.generation.editor, permavid.generation.captions; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_default_is_vace_on_the_small_stock_model(hub, tiny_base):
    hub.repositories[sources.VACE_1_3B] = tiny_base
    models.check_models(parse())
    assert not hub.fetched
    assert isinstance(generator := load(), Vace)
    assert generator.backbone.sampling == Sampling(steps=20, cfg=6, shift=8, sampler="uni_pc")
    authors = load("--base-model", tiny_base, "--checkpoint", GOLDEN_CHECKPOINT)
    assert authors.backbone.sampling == Sampling(steps=50, cfg=5, shift=5, sampler="euler")


@pytest.mark.parametrize(("prompt", "read"), [(" ", PLAIN_PROMPT), ("a room", "a room")])
def test_an_empty_prompt_never_reaches_a_stock_model(tiny_base, caplog, prompt, read):
    generator, prompts = load("--base-model", tiny_base, "--steps", 1, "--cfg", 1), []
    generator.backbone.text = lambda texts: prompts.extend(texts) or [torch.zeros(1, 4096)]
    generator.generate(World.from_image(np.zeros((32, 32, 3), np.uint8), prompt=prompt).request(TURN))
    assert prompts == [read] and ("prompt is empty" in caplog.text) == (read != prompt)


def test_the_control_video_of_any_run_can_be_saved_and_replaces_nothing(tmp_path):
    generator = load("--generator", "preview", "--save-control", folder := tmp_path / "shown")
    world = World.from_image(np.full((32, 48, 3), 200, np.uint8))
    world.move(TURN, generator), world.move(TURN, generator)
    assert generator.identity == load("--generator", "preview").identity and len(list(folder.iterdir())) == 4
    expected = control_for(world.request(TURN))
    video, mask = (np.array(list(read_frames(folder / f"002-{name}.mp4")), int) for name in ("control", "mask"))
    assert np.abs(video - expected.video).mean() < 3 and ((mask[..., 0] > 127) == expected.mask).mean() > 0.99


def test_permavid_alone_is_the_released_file_and_fetches_only_the_branch(hub, tiny_base, tmp_path, monkeypatch):
    released = tmp_path / "authors/full/camera_memory/mix/mixref_14b_step-5800.safetensors"
    released.parent.mkdir(parents=True)
    shutil.copy(GOLDEN_CHECKPOINT, released)
    hub.repositories |= {"ysmikey/Permavid_ckpt": tmp_path / "authors", sources.VACE_14B: tiny_base}
    hub.repositories[sources.VACE_1_3B] = tiny_base
    monkeypatch.setattr(sources, "width_of", lambda header: 128)
    monkeypatch.setitem(sources._STOCK_BY_WIDTH, 128, sources.VACE_14B)
    assert isinstance(load("--generator", "permavid"), PermaVid)
    shards = json.loads(next(tiny_base.glob("transformer/*.index.json")).read_text())["weight_map"]
    branch = {f"transformer/{shard}" for key, shard in shards.items() if key.startswith("vace")}
    assert {name for name in hub.fetched if "-of-" in name} == branch
    assert len(branch) < len(set(shards.values()))


def test_another_width_is_refused_before_the_base_is_fetched(hub, tiny_base, tmp_path):
    hub.repositories["owner/base"] = tiny_base
    save_file({name: torch.ones(shape) for name, shape in adapter_shapes(256).items()}, tmp_path / "wide.safetensors")
    with pytest.raises(InputError, match="width 128 but wide.safetensors has width 256"):
        load("--base-model", "owner/base", "--checkpoint", tmp_path / "wide.safetensors")
    assert all(name.endswith(".json") for name in hub.fetched)


def test_single_files_load_with_a_lora(tmp_path):
    save_file({"diffusion_model.head.head.diff_b": torch.ones(64)}, tmp_path / "é lora.safetensors")
    generator = load(
        *("--base-model", GOLDEN_BRANCH, "--checkpoint", GOLDEN_CHECKPOINT, "--text-encoder", "none"),
        *("--vae", write_vae_file(tmp_path / "vae.safetensors"), "--lora", tmp_path / "é lora.safetensors:0.5"),
        *("--references", 3, "--fill", "--cfg", 1),
    )
    assert (generator.retrieval.budget, generator.retrieval.fill, generator.backbone.sampling.cfg) == (3, True, 1)
    expected = load_file(GOLDEN_CHECKPOINT)["head.head.bias"].float() + 0.5
    assert torch.equal(generator.backbone.transformer.proj_out.bias, expected)


@pytest.mark.parametrize("option", ["--checkpoint", "--base-model"])
def test_a_checkpoint_trained_here_needs_nothing_else(tmp_path, option):
    settings = Settings(steps=7, shift=2, size=(64, 32), chunk_frames=9, uses_text=False, vae="codec.safetensors")
    save_file(random_tensors(adapter=True), tmp_path / "model.safetensors", settings.metadata())
    write_vae_file(tmp_path / "codec.safetensors")
    generator = load(option, tmp_path / "model.safetensors", "--shift", 3)
    assert isinstance(generator, PermaVid)
    assert generator.chunk_frames == 9
    assert (generator.backbone.sampling.steps, generator.backbone.sampling.shift) == (7, 3)
    assert models.trained_for(parse(option, tmp_path / "model.safetensors")) == settings


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--steps", 0], "Steps"),
        (["--cfg", "nan"], "CFG"),
        (["--shift", 0], "shift"),
        (["--guidance-interval", 1, 0], "interval"),
        (["--references", 11], "budget"),
        (["--device", "gpu"], "no device"),
        (["--depth-model", "huge"], "depth model"),
        (["--depth-model", "missing.pth"], "does not exist"),
        (["--editor", "missing"], "does not exist"),
        (["--captioner", "missing"], "does not exist"),
        (["--editor", GOLDEN_BRANCH], "not a Qwen-Image-Edit"),
        (["--captioner", GOLDEN_BRANCH], "not a vision-language"),
        (["--checkpoint", "missing.safetensors"], "does not exist"),
        (["--checkpoint", "models/missing.safetensors"], "does not exist"),
        (["--lora", "missing.safetensors:0.5"], "does not exist"),
        (["--checkpoint", GOLDEN_CHECKPOINT], "Name its base model"),
        (["--base-model", GOLDEN_CHECKPOINT], "no VACE branch"),
        (["--checkpoint", "owner/tuned/model.safetensors", "--base-model", GOLDEN_CHECKPOINT], "no VACE branch"),
        (["--checkpoint", "released", "--base-model", GOLDEN_BRANCH], "needs Wan2.1-VACE 14B"),
        (["--vae", GOLDEN_BRANCH], "not the VAE"),
        (["--text-encoder", GOLDEN_BRANCH], "diffusers folder"),
        (["--generator", "permavid", "--base-model", "owner/stock"], "needs a camera adapter"),
        (["--generator", "permavid", "--depth-only"], "mode of the vace generator"),
    ],
)
def test_mistakes_are_refused_before_anything_loads(argv, message):
    with pytest.raises(InputError, match=message):
        models.check_models(parse(*argv))


def test_a_checkpoint_without_a_camera_is_not_taken_for_permavid(tmp_path):
    stock = write_stock_file(tmp_path / "stock.safetensors")
    with pytest.raises(InputError, match="needs a camera adapter"):
        models.check_models(parse("--checkpoint", stock))


def test_a_model_trained_here_without_a_camera_gets_vace(tmp_path):
    settings = Settings(uses_text=False, vae="codec.safetensors", training={"preset": "warp"})
    save_file(random_tensors(), tmp_path / "warp.safetensors", settings.metadata())
    write_vae_file(tmp_path / "codec.safetensors")
    assert isinstance(load("--checkpoint", tmp_path / "warp.safetensors"), Vace)


@pytest.mark.parametrize(
    ("adapter", "changes", "message"),
    [
        (False, {}, "needs a camera adapter"),
        (True, {"patch_embedding.weight": torch.ones(128, 32, 1, 2, 2)}, "has shape"),
        (True, {"img_emb.proj.0.weight": torch.ones(1)}, "no place for"),
    ],
)
def test_another_wan_is_refused_before_a_base_is_fetched_for_it(tmp_path, adapter, changes, message):
    tensors = {name: tensor for name, tensor in random_tensors(adapter=adapter).items() if "vace" not in name}
    save_file(tensors | changes, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match=message):
        models.check_models(parse("--checkpoint", tmp_path / "other.safetensors", "--base-model", "owner/stock"))


def test_hints_at_other_blocks_are_refused(tiny_base, tmp_path):
    config = json.loads((tiny_base / "transformer/config.json").read_text())
    (tmp_path / "transformer").mkdir()
    (tmp_path / "transformer/config.json").write_text(json.dumps(config | {"vace_layers": [1]}))
    with pytest.raises(InputError, match="evenly"):
        models.check_models(parse("--base-model", tmp_path))


def test_only_a_full_size_model_on_a_cpu_gets_a_warning(tiny_base, caplog):
    models.check_models(parse("--base-model", tiny_base, "--device", "cpu"))
    assert not caplog.text
    models.check_models(parse("--device", "cpu"))
    assert "hours or days" in caplog.text


@pytest.mark.parametrize("load", [models.load_editor, models.load_captioner])
def test_a_mistyped_name_fails_at_once_if_the_model_is_needed(load):
    with pytest.raises(InputError, match="owner/typo"):
        load(parse("--editor", "owner/typo", "--captioner", "owner/typo"), needed=True)


@pytest.mark.parametrize("video", [True, False])
def test_the_default_depth_model_loads_only_where_it_is_needed(tmp_path, video):
    file = write_tiny_depth_model(tmp_path / "metric_tiny.safetensors")
    assert models.load_predictor(parse("--depth-model", file, video=video), needed=False).metric
    assert models.load_predictor(parse(video=video), needed=False) is None
    assert models.load_predictor(parse("--depth-model", "none", video=video)) is None
    with pytest.raises(InputError, match="Hugging Face"):
        models.load_predictor(parse(video=video))


def test_a_command_without_a_video_model_checks_and_loads_the_others(hub):
    args = parse("--captioner", "owner/captioner", video=False)
    models.check_models(args)
    assert (models.load_editor(args).model, models.load_captioner(args).model) == (args.editor, "owner/captioner")
    assert not hub.fetched
    with pytest.raises(InputError, match="does not exist"):
        models.check_models(parse("--editor", "missing", video=False))


def test_settings_follow_the_result_and_not_the_hardware(tmp_path, tiny_base):
    def settings(*argv):
        return json.dumps(load("--base-model", tiny_base, "--checkpoint", file, *argv).identity)

    file = shutil.copy(GOLDEN_CHECKPOINT, tmp_path / "model.safetensors")
    before = settings()
    assert settings("--device", "cpu", "--offload", "block") == before
    changes = [("--steps", 4), ("--fill",), ("--cfg", 2), ("--guidance-interval", 0, 0.5), ()]
    assert len({settings(*change) for change in changes}) == len(changes)
    save_file({name: 2 * tensor for name, tensor in load_file(GOLDEN_CHECKPOINT).items()}, file)
    assert settings() != before
    loras = [sources.ModelSources(loras=(("a/b", strength),)).identity for strength in (1, 2)]
    assert loras[0] != loras[1]
