"""ComfyUI's backbone against the authors' outputs, inside the real server. Every size comes from the files."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.tiny_models import golden_path

pytestmark = [pytest.mark.comfyui, pytest.mark.golden]


@pytest.fixture
def io(golden):
    return load_file(golden / "model_io.safetensors")


@pytest.fixture
def model(rig, golden):
    names = {"checkpoint": "tiny_permavid.safetensors", "base_model": "tiny_vace_branch.safetensors"}
    for name in names.values():
        if not (file := rig.server.base / "models" / "diffusion_models" / name).exists():
            shutil.copy(golden / name, file)
    return rig.checkpoint(**names)


def add_case(rig, kind, model, file, tensors, **settings):
    save_file({name: torch.tensor(np.array(value)) for name, value in tensors.items()}, file)
    parts = rig.add("TestGoldenParts")
    settings = {"steps": 4, "cfg": 5, "shift": 5, "negative_prompt": "negative"} | settings
    generator = rig.wan(model, vae=parts[0], clip=parts[1], **settings)
    return rig.add(kind, generator=generator, file=str(file))


def camera(io):
    path = golden_path(io)
    return {"poses": path.camera_to_world, "lenses": path.intrinsics}


def run_inputs(io, run):
    return camera(io) | {name: run[name].numpy() for name in ("first_frame", "references", "seed")}


@pytest.mark.parametrize("case", ["velocity", "velocity_no_camera", "velocity_vace_scale_half", "velocity_no_refs"])
def test_forward_pass(rig, model, io, tmp_path, case):
    references = io["latents"].shape[2] - io["plucker"].shape[2]
    cut = references if case == "velocity_no_refs" else 0
    inputs = {name: io[name][:, :, cut:].contiguous().numpy() for name in ("latents", "vace_context")}
    inputs |= {"timestep": io["timestep"].numpy(), "references": references - cut}
    inputs |= {"strength": 0.5 if case == "velocity_vace_scale_half" else 1.0}
    inputs |= {} if case == "velocity_no_camera" else camera(io)
    velocity = rig.value(add_case(rig, "TestGoldenPass", model, tmp_path / "case", inputs))
    np.testing.assert_allclose(velocity, io[case].numpy(), atol=1e-4, rtol=0)


def test_four_step_run(rig, model, io, golden, tmp_path):
    run = load_file(golden / "sampling.safetensors")
    case = add_case(rig, "TestGoldenRun", model, tmp_path / "case", run_inputs(io, run))
    context, latents = rig.values(case[0], case[1])
    np.testing.assert_allclose(context, run["vace_context"].numpy(), atol=1e-5, rtol=0)
    np.testing.assert_allclose(latents, run["final_latents"].numpy(), atol=1e-4, rtol=0)


def test_half_precision_sees_the_timesteps_of_training(rig, model, io, golden, tmp_path):
    schedule, run = json.loads((golden / "sigmas.json").read_text()), load_file(golden / "sampling.safetensors")
    half, stride = rig.add("ModelComputeDtype", model=model, dtype="bf16"), 10
    settings = {"steps": schedule["steps"] // stride, "shift": schedule["shift"], "cfg": 1}
    case = add_case(rig, "TestGoldenRun", half, tmp_path / "case", run_inputs(io, run), **settings)
    rig.value(case)
    assert rig.server.stats["timesteps"] == schedule["timesteps_bf16"][::stride]
