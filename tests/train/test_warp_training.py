"""Training the `vace` generator: its samples, its presets and its committed miniature."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.measures.miniature import MINIATURE
from support.tiny_models import GOLDEN_CHECKPOINT, StandInCodec
from support.training_runs import TINY_RUN, forget_accelerator, last_state, run, same

from permavid import World
from permavid.cli import main
from permavid.errors import InputError
from permavid.evaluate.similarity import psnr
from permavid.generation.checkpoint import read_weights
from permavid.generation.conditioning import GRAY, Conditioner, to_clip
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.diffusers_wan.transformer import velocity
from permavid.generation.headers import read_header
from permavid.generation.placement import CPU
from permavid.generation.wan import control_for
from permavid.train.clips import find_clips
from permavid.train.config import load_config
from permavid.train.data import warps
from permavid.train.data.batches import Batch, Batcher
from permavid.train.data.feed import Feed
from permavid.train.data.windows import Window
from permavid.train.miniature import codec
from permavid.train.miniature.network import Miniature
from permavid.train.start import Start

WARP, VAE = MINIATURE.with_name("warp.safetensors"), MINIATURE.with_name("vae.safetensors")
NOW, WINDOW = 40, Window(40, range(0, 40, 4))


@pytest.fixture(scope="module")
def clip(data):
    return find_clips(data).clips[0]


@pytest.fixture
def sample(clip, monkeypatch):
    def of(case, seed=0, flawed=False):
        monkeypatch.setattr(warps, "FLAWED", flawed)
        monkeypatch.setattr(warps, "OVERLAPPING", 1)
        return warps.warp_sample(clip, WINDOW, 13, clip.size, np.random.default_rng(seed), case)

    return of


def kept_error(frames, control):
    return np.abs(control.video.astype(int) - frames)[~control.mask].mean()


def test_a_sample_shows_what_inference_would_with_the_whole_history(clip, sample):
    frames, control = sample("revisit")
    seen = range(NOW + 1)
    world = World.from_footage(clip.frames(seen), clip.depths(seen), clip.path[: NOW + 1], camera_scale=1)
    expected = control_for(world.request(clip.path[NOW : NOW + 9]))
    assert np.array_equal(frames, clip.frames(range(NOW - 4, NOW + 9)))
    assert np.array_equal(control.video[:5], frames[:5]) and not control.mask[:5].any()
    assert (control.mask == expected.mask).mean() > 0.97 and psnr(control.video, expected.video) > 28


def test_flaws_spoil_the_control_video_and_never_the_truth(sample):
    (truth, exact), (frames, flawed) = sample("revisit"), sample("revisit", flawed=True)
    assert np.array_equal(truth, frames) and 1.3 * kept_error(truth, exact) < kept_error(truth, flawed) < 12


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", ["one picture", "global edit", "local edit", "moving thing"])
def test_what_is_kept_agrees_with_the_truth_in_every_case(clip, sample, case, seed):
    frames, control = sample(case, seed)
    assert frames.shape == control.video.shape and kept_error(frames, control) < 3
    originals = (clip.frames(range(NOW - lead, NOW - lead + 13)) for lead in (0, 4))
    assert any(np.array_equal(frames, original) for original in originals) == (case in ("one picture", "global edit"))


def test_a_global_edit_leaves_depth_where_one_picture_leaves_gray(sample):
    def shown_as_depth(case):
        controls = [sample(case, seed)[1] for seed in range(4)]
        return np.mean([(one.mask & (one.video[..., 0] != GRAY)).mean() for one in controls])

    assert shown_as_depth("global edit") > 0.03 > shown_as_depth("one picture")


def test_a_moving_thing_gets_room(sample):
    (still, plain), (frames, control) = sample("revisit"), sample("moving thing")
    ball = (frames != still).any(axis=3)
    assert ball[5].any() and control.mask[5][ball[5]].mean() > 0.75 > 0.1 > plain.mask[5][ball[5]].mean()


def feed_of(data, folder, **settings):
    small = {"preset": "miniature-warp", "data": data, "out": folder, "frames": 9, "windows": 4, "batch_size": 8}
    return Feed(load_config(settings=small | settings))


def test_augmented_samples_stay_true_to_their_control_videos_and_are_kept(data, tmp_path, monkeypatch):
    samples = next(feed_of(data, tmp_path).batches(range(1)))
    assert all(kept_error(one.frames, one.control) < 12 for one in samples)
    assert all(np.ptp(one.control.video[one.control.mask], axis=1).max(initial=0) == 0 for one in samples)
    batch, control = Batcher(StandInCodec().encode, None, CPU)(samples), samples[0].control
    assert batch.context[:1].equal(Conditioner(StandInCodec().encode).from_control(control.video, control.mask).context)
    monkeypatch.setattr("permavid.train.data.samples.warp_sample", lambda *_: pytest.fail("It warped again."))
    again = next(feed_of(data, tmp_path).batches(range(1)))
    assert all(np.array_equal(a.control.video, b.control.video) for a, b in zip(samples, again, strict=True))


def test_a_single_clip_fills_a_step_with_several_windows_and_holds_its_end_out(data, tmp_path):
    header, row, *_ = (data / "metadata.csv").read_text().splitlines()
    (tmp_path / "one.csv").write_text(f"{header}\n{row}")
    (tmp_path / "outdoor").symlink_to(data / "outdoor")
    feed = feed_of(tmp_path / "one.csv", tmp_path / "run", validation_clips=2)
    ((trained,), (end,)) = feed.clips, feed.held_out
    assert (len(trained), end.first_start, len(end), len(feed.validation())) == (52, 52, 65, 2)
    assert len(Counter(ticket.slot for ticket in feed._schedule.step(0))) > 2


def test_clips_without_metres_are_refused_with_the_way_round(data, tmp_path):
    shutil.copytree(data, tmp_path / "gray", ignore=shutil.ignore_patterns("clip.json"))
    with pytest.raises(InputError, match="no depth in metres.*--from"):
        feed_of(tmp_path / "gray", tmp_path / "run")


@torch.no_grad()
def test_an_untrained_miniature_already_copies_what_is_kept(clip):
    torch.manual_seed(0)
    frames = clip.frames(range(9))
    context = Conditioner(codec.encode).from_control(frames, np.zeros(frames.shape[:3], bool)).context
    clean, model = codec.encode(to_clip(frames)), Miniature(torch.float32, False, warps=True, weights=None)
    noise = torch.randn_like(clean)
    found = noise - model(noise, torch.tensor([1000.0]), Batch(clean, context, [], None, 0, [0]))
    assert (found - clean).square().mean() < 0.15 * (clean - noise).square().mean()


def test_whole_it_trains_the_branch_too_and_gives_a_plain_vace(data, base, tmp_path):
    (file,) = run(preset="warp", data=data, base_model=base, out=tmp_path, steps=1).files
    trained, stock = load_file(file), read_weights(base / "transformer").state_dict()
    assert trained.keys() == stock.keys() and read_header(file).settings.chunk_frames == 5
    for name in ("vace_blocks.0.ffn.0.weight", "blocks.0.ffn.0.weight"):
        assert not trained[name].equal(stock[name].bfloat16())


def test_a_lora_is_one_file_that_gives_the_trained_model_and_trains_on(data, base, tmp_path):
    settings = {"preset": "warp", "data": data, "base_model": base, "lora_rank": 2, "learning_rate": 0.01}
    (lora,) = run(**settings, out=tmp_path).files
    assert lora.name == "lora.safetensors" and any(".vace_blocks." in name for name in load_file(lora))

    def denoiser(checkpoint=None, **changes):
        config = load_config(settings=TINY_RUN | settings | {"out": "unused", "checkpoint": checkpoint} | changes)
        return Start(config, CPU).denoiser()

    latents, context, time = torch.randn(1, 16, 3, 2, 4), torch.randn(1, 96, 3, 2, 4), torch.tensor([700.0])
    batch, trained = Batch(latents, context, [], None, 0, [0]), denoiser()
    untrained = trained(latents, time, batch)
    trained.load_state_dict(last_state(tmp_path))
    expected = trained(latents, time, batch)
    merged = DiffusersBackbone.load(ModelSources(base, loras=((lora, 1.0),)), device="cpu").transformer
    for found in (
        velocity(merged, latents, time, torch.zeros(1, 1, 4096), context),
        denoiser(lora)(latents, time, batch),
    ):
        assert (found - expected).norm() < 0.02 * (untrained - expected).norm()
    with pytest.raises(InputError, match="--lora-rank 2"):
        denoiser(lora, lora_rank=4)


def train(data, out, *options):
    forget_accelerator()
    small = [f"--set={one}" for one in ("batch_size=2", "frames=9", "windows=12", "validation_clips=0")]
    return main(["train", "--data", str(data), "--out", str(out), "--steps", "1", *small, *map(str, options)])


@pytest.mark.parametrize(("preset", "model"), [("miniature", MINIATURE), ("miniature-warp", WARP), ("warp", WARP)])
def test_a_miniature_goes_on_from_its_own_weights(data, tmp_path, preset, model):
    assert train(data, tmp_path, "--preset", preset, "--checkpoint", model, "--set=learning_rate=1e-12") == 0
    before, after = load_file(model), load_file(tmp_path / "model.safetensors")
    assert before.keys() == after.keys() and all(torch.allclose(before[k], after[k], atol=1e-6) for k in before)
    assert same(load_file(tmp_path / "vae.safetensors"), load_file(VAE))
    ours, theirs = (read_header(file).settings for file in (tmp_path / "model.safetensors", model))
    assert (ours.size, ours.shift, ours.posed_references) == (theirs.size, theirs.shift, theirs.posed_references)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "warp", "--checkpoint", MINIATURE], "has a camera adapter"),
        (["--preset", "warp", "--checkpoint", "released"], "has a camera adapter"),
        (["--preset", "warp", "--set", "references=0"], "can't be 0"),
        (["--preset", "warp", "--set", "depth_kind=feet"], "units to the metre"),
    ],
)
def test_what_cannot_be_trained_is_refused(data, tmp_path, capsys, options, message):
    assert train(data, tmp_path / "run", *options) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_the_authors_weights_are_trained_on_mirrored_as_they_were(data, base, tmp_path):
    def mirrored(name, **settings):
        (file,) = run(data=data, base_model=base, out=tmp_path / name, **{"steps": 1} | settings).files
        return read_header(file).settings.training["mirror_vertical"]

    save_file(load_file(GOLDEN_CHECKPOINT), theirs := tmp_path / "theirs.safetensors")
    assert mirrored("a", checkpoint=theirs) and mirrored("b", checkpoint=tmp_path / "a" / "model.safetensors")
    assert not mirrored("c", checkpoint=theirs, mirror_vertical=False)
    record = json.loads((file := tmp_path / "c" / "run.json").read_text())
    for added in ("mirror_vertical", "depth_kind", "loss_knee"):
        del record["recipe"][added]
    file.write_text(json.dumps(record))
    assert not mirrored("c", checkpoint=theirs, steps=2)
