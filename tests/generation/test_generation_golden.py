"""The conditioning and the diffusers backbone against the authors' outputs. Every size comes from the files."""

import json

import pytest
import torch
from safetensors.torch import load_file
from support.tiny_models import StandInCodec, golden_path

from permavid.camera import CameraPath
from permavid.generation.checkpoint import read_weights
from permavid.generation.conditioning import Conditioner, Conditioning
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.transformer import load_transformer, velocity
from permavid.generation.sampling import TEXT_TOKENS, Sampling, model_timestep, sigmas

pytestmark = pytest.mark.golden


@pytest.fixture(scope="module")
def model(golden):
    weights = read_weights(golden / "tiny_vace_branch.safetensors", golden / "tiny_permavid.safetensors")
    return load_transformer(weights).requires_grad_(False), weights.load_adapter().float().requires_grad_(False)


@pytest.fixture(scope="module")
def io(golden):
    return load_file(golden / "model_io.safetensors")


def references_in(io):
    return io["latents"].shape[2] - io["plucker"].shape[2]


def assert_close(found, expected, tolerance):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)


def test_vace_context(golden):
    stored = load_file(golden / "vace_context.safetensors")
    first, references = stored.pop("first_frame").numpy(), stored.pop("references").numpy()
    conditioner = Conditioner(StandInCodec().encode)
    assert stored
    for name, expected in stored.items():
        _, count, frames = name.split("_")
        path = CameraPath(torch.eye(4).repeat(int(frames.removesuffix("frames")), 1, 1).numpy())
        found = conditioner.from_references(first, references[: int(count.removesuffix("refs"))], path)
        assert_close(found.context, expected, 1e-5)


def test_schedule(golden):
    stored = json.loads((golden / "sigmas.json").read_text())
    levels = sigmas(stored["steps"], stored["shift"])
    assert_close(levels, torch.tensor(stored["sigmas"]), 1e-6)
    assert_close(model_timestep(levels[:-1], torch.float32), torch.tensor(stored["timesteps"]), 1e-3)
    assert model_timestep(levels[:-1], torch.bfloat16).tolist() == stored["timesteps_bf16"]


def test_camera_features_from_rays_and_from_poses(model, io):
    adapter = model[1]
    conditioning = Conditioning(io["vace_context"], references_in(io), golden_path(io))
    assert_close(adapter(io["plucker"], references_in(io)), io["camera_features"], 1e-4)
    assert_close(adapter.features(conditioning), io["camera_features"], 1e-4)


@pytest.mark.parametrize("case", ["velocity", "velocity_no_camera", "velocity_vace_scale_half", "velocity_no_refs"])
def test_forward_pass(model, io, case):
    transformer, adapter = model
    cut = references_in(io) if case == "velocity_no_refs" else 0
    camera = None if case == "velocity_no_camera" else adapter(io["plucker"], references_in(io) - cut)
    text = torch.nn.functional.pad(io["context"].float(), (0, 0, 0, TEXT_TOKENS - io["context"].shape[1]))
    latents, context = io["latents"][:, :, cut:], io["vace_context"][:, :, cut:]
    scale = 0.5 if case == "velocity_vace_scale_half" else 1.0
    assert_close(velocity(transformer, latents, io["timestep"], text, context, camera, scale), io[case], 1e-4)


def test_four_step_run(model, io, golden):
    run = load_file(golden / "sampling.safetensors")
    texts = {"positive": io["context"][0], "negative": run["negative_context"][0]}
    sampling = Sampling(steps=4, cfg=5, shift=5, negative_prompt="negative")
    backbone = DiffusersBackbone(*model, StandInCodec(), lambda prompts: [texts[p] for p in prompts], sampling)
    conditioning = Conditioner(backbone.encode).from_references(
        run["first_frame"].numpy(), run["references"].numpy(), golden_path(io)
    )
    seed = int(run["seed"])
    assert_close(conditioning.context, run["vace_context"], 1e-5)
    assert_close(conditioning.noise(seed), run["initial_latents"], 1e-5)
    latents = backbone.denoise(conditioning, "positive", seed, lambda done, total: None)
    assert_close(latents[:, :, conditioning.references :], run["final_latents"], 1e-4)
