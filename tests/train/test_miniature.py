"""The miniature: its shortcuts, its preset and its committed weights."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.measures.miniature import MINIATURE, measure
from support.training_runs import last_state, same

from permavid.cli import main
from permavid.generation.checkpoint import read_weights
from permavid.generation.conditioning import Conditioning, to_clip
from permavid.generation.diffusers_wan.transformer import load_transformer, velocity
from permavid.generation.diffusers_wan.vae import WanCodec, load_vae
from permavid.generation.settings import Settings
from permavid.media.images import write_image
from permavid.media.video import count_frames
from permavid.train.clips import find_clips
from permavid.train.data.batches import Batch
from permavid.train.miniature import codec
from permavid.train.miniature.network import Miniature


def train(data, out, *options):
    small = ["--set", "batch_size=2", "--set", "references=0,2", "--set", "windows=2", "--set", "save_every=2"]
    return main(
        ["train", "--preset", "miniature", "--data", str(data), "--out", str(out), "--steps", "3", *small, *options]
    )


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    assert train(data, out := tmp_path_factory.mktemp("miniature")) == 0
    return out


@pytest.fixture(scope="module")
def clip(data):
    return find_clips(data).clips[0]


@pytest.mark.parametrize("frames", [1, 9])
def test_the_saved_vae_encodes_as_training_did(trained, clip, frames):
    pixels = to_clip(clip.frames(range(frames)))
    for folder in (trained, MINIATURE.parent):
        saved = WanCodec(load_vae(folder / "vae.safetensors")).encode(pixels)
        assert torch.allclose(saved, codec.encode(pixels), atol=0.004 * codec.GAIN)


@pytest.mark.parametrize("posed", [False, True])
@torch.no_grad()
def test_the_saved_model_computes_what_was_trained_whatever_the_text(clip, tmp_path, posed):
    torch.manual_seed(0)
    model, path, poses = Miniature(torch.float32, posed, False, None), clip.path[8:17], clip.path[[0, 5]]
    model.adapter.residual_blocks[0].conv2.reset_parameters()
    latents, context, timestep = torch.randn(1, 16, 5, 4, 8), torch.randn(1, 96, 5, 4, 8), torch.tensor([950.0])
    expected = model(latents, timestep, Batch(latents, context, [path], None, 2, serials=[0], reference_poses=[poses]))
    metadata = Settings(posed_references=posed).metadata()
    save_file(model.released(model.state_dict()), tmp_path / "model.safetensors", metadata)
    weights = read_weights(tmp_path / "model.safetensors")
    camera = weights.load_adapter().features(Conditioning(context, 2, path, poses))
    found = velocity(load_transformer(weights), latents, timestep, torch.randn(1, 512, 4096), context, camera)
    assert torch.allclose(found, expected, atol=1e-3)


def test_its_result_generates_from_the_command_line(trained, clip, tmp_path):
    write_image(tmp_path / "start.png", clip.frames([0])[0])
    np.save(tmp_path / "depth.npy", clip.depths([0])[0])
    options = [
        "--checkpoint",
        trained / "model.safetensors",
        "--depth",
        tmp_path / "depth.npy",
        "--depth-model",
        "none",
    ]
    arguments = ["generate", tmp_path / "start.png", "--script", "left-17-4, right-17-4", "--out", tmp_path / "out"]
    assert main([str(part) for part in arguments + options]) == 0
    assert count_frames(next((tmp_path / "out").glob("*.mp4"))) == 33


def test_it_resumes_to_the_same_weights(data, trained, tmp_path, capsys):
    shutil.rmtree(shutil.copytree(trained, tmp_path / "run") / "checkpoints" / "step-00000003")
    assert train(data, tmp_path / "run", "--json") == 0
    assert json.loads(capsys.readouterr().out)["resumed_at"] == 2
    assert same(last_state(tmp_path / "run"), last_state(trained))


def test_the_second_stage_trains_on_from_it_and_stands_alone(data, tmp_path):
    settings = [
        "size=64x32",
        "frames=9",
        "references=2",
        "history=8",
        "workers=0",
        "precision=fp32",
        "validation_clips=0",
    ]
    options = [
        "--data",
        data,
        "--out",
        tmp_path,
        "--checkpoint",
        MINIATURE,
        "--steps",
        1,
        *(f"--set={s}" for s in settings),
    ]
    assert main(["train", "--preset", "memory", *map(str, options)]) == 0
    assert load_file(tmp_path / "model.safetensors").keys() == load_file(MINIATURE).keys()
    assert same(*(load_file(folder / "vae.safetensors") for folder in (tmp_path, MINIATURE.parent)))


def test_the_committed_weights_follow_the_camera_and_use_memory():
    scenes = measure(MINIATURE, range(4))

    def gain(right, wrong):
        return np.mean([scene[right] - scene[wrong] for scene in scenes if right in scene])

    assert gain("right poses", "shuffled poses") > 1 and gain("RGB references", "another scene's RGB") > 3
    assert gain("RGB references", "no references") > 3 and gain("depth references", "another scene's depth") > 1
    assert sum(file.stat().st_size for file in MINIATURE.parent.iterdir()) <= 16e6
