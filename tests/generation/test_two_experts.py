"""Wan 2.2 VACE-Fun, and the few-step LoRAs of `--fast`."""

import json
import shutil
from pathlib import PurePosixPath

import numpy as np
import pytest
import torch
from diffusers import FlowMatchEulerDiscreteScheduler, WanVACEPipeline, WanVACETransformer3DModel
from PIL import Image
from safetensors.torch import save_file
from support.tiny_models import TINY, random_tensors
from test_model_options import load, parse

from permavid.cli import models
from permavid.errors import InputError
from permavid.generation.architecture import Architecture
from permavid.generation.conditioning import Conditioner, Conditioning
from permavid.generation.diffusers_wan import backbone as backbone_module
from permavid.generation.diffusers_wan import drafts, layouts
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.diffusers_wan.transformer import transformer_of
from permavid.generation.experts import expert_named, low_noise_twin
from permavid.generation.sampling import sigmas
from permavid.generation.wan import Vace

CONDITIONING = Conditioning(torch.randn(1, 96, 2, 2, 4, generator=torch.Generator().manual_seed(0)))
HIGH, LOW = random_tensors(seed=1), random_tensors(seed=2)


@pytest.fixture(scope="module")
def fun(tiny_base, tmp_path_factory):
    """The same two experts in diffusers' layout, in their authors', and as ComfyUI's files."""
    root = tmp_path_factory.mktemp("experts")
    shutil.copytree(tiny_base, root / "diffusers", ignore=shutil.ignore_patterns("transformer"))
    (root / "diffusers/model_index.json").write_text(json.dumps({"boundary_ratio": 0.875}))
    for noise, folder, tensors in (("high", "transformer", HIGH), ("low", "transformer_2", LOW)):
        transformer_of(TINY, tensors.items(), torch.float32).save_pretrained(root / "diffusers" / folder)
        (own := root / f"authors/{noise}_noise_model").mkdir(parents=True)
        (own / "config.json").write_text("{}")
        save_file(tensors, own / "diffusion_pytorch_model.safetensors")
        save_file(tensors, root / f"fun_{noise}_noise.safetensors")
    return root


def sample(backbone):
    return backbone.denoise(CONDITIONING, "", 7, lambda done, total: None)


def biases(generator):
    return [transformer.proj_out.bias for transformer in generator.backbone.transformers]


def bias_lora(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    save_file({"diffusion_model.head.head.diff_b": torch.full((64,), float(value))}, file)
    return file


def test_it_gives_what_diffusers_own_pipeline_gives(fun):
    frames = np.random.default_rng(0).integers(0, 256, (5, 32, 48, 3), dtype=np.uint8)
    mask = np.random.default_rng(1).random(frames.shape[:3]) < 0.5
    backbone = DiffusersBackbone.load(ModelSources(fun / "diffusers"), device="cpu", steps=3, shift=5)
    conditioning = Conditioner(backbone.encode).from_control(frames, mask)
    found = backbone.denoise(conditioning, "a room", 3, lambda done, total: None)

    class AuthorsLevels(FlowMatchEulerDiscreteScheduler):
        def set_timesteps(self, steps, device):
            super().set_timesteps(sigmas=sigmas(steps, 5)[:-1].tolist())

    experts = {
        name: WanVACETransformer3DModel.from_pretrained(fun / "diffusers" / name)
        for name in ("transformer", "transformer_2")
    }
    pipeline = WanVACEPipeline(None, None, backbone.codec.vae, AuthorsLevels(), **experts, boundary_ratio=0.875)
    positive, negative = backbone._texts("a room")
    expected = pipeline(
        prompt_embeds=positive,
        negative_prompt_embeds=negative,
        video=list(map(Image.fromarray, frames)),
        mask=[Image.fromarray(frame).convert("L") for frame in mask],
        **{"height": 32, "width": 48, "num_frames": 5, "num_inference_steps": 3, "output_type": "latent"},
        latents=conditioning.noise(3),
    ).frames
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)
    backbone.boundary = 0
    assert (backbone.denoise(conditioning, "a room", 3, lambda done, total: None) - expected).abs().max() > 0.05


@pytest.mark.parametrize(
    "base",
    ["diffusers", "authors", "fun_high_noise.safetensors", "authors/high_noise_model", layouts.VACE_FUN, "hub/file"],
)
def test_every_layout_gives_both_experts_and_their_shift(fun, tiny_base, hub, base):
    hub.repositories |= {layouts.VACE_1_3B: tiny_base, layouts.VACE_FUN: fun / "authors", "owner/files": fun}
    names = {layouts.VACE_FUN: layouts.VACE_FUN, "hub/file": "owner/files/fun_high_noise.safetensors"}
    generator = load("--base-model", names.get(base, fun / base), "--text-encoder", "none")
    assert isinstance(generator, Vace) and generator.backbone.sampling.shift == 12
    assert not generator.backbone.mixes_tasks
    assert all(map(torch.equal, biases(generator), [one["head.head.bias"].float() for one in (HIGH, LOW)]))
    assert len(biases(generator)) == 2


def test_each_lora_reaches_its_own_expert(fun, tmp_path):
    names = {"both": 1, "x_high_noise": 2, "x_LOW": 4, "first": 8, "second": 16}
    both, high, low, first, second = (bias_lora(tmp_path / f"{name}.safetensors", one) for name, one in names.items())
    options = ("--lora", both, "--lora", high, "--lora", low, "--high-noise-lora", first, "--low-noise-lora", second)
    found = biases(load("--base-model", fun / "diffusers", *options))
    torch.testing.assert_close(found[0], HIGH["head.head.bias"].float() + 1 + 2 + 8)
    torch.testing.assert_close(found[1], LOW["head.head.bias"].float() + 1 + 4 + 16)


@pytest.mark.parametrize("options", [{"offload": "model"}, {"offload": "block"}, {"step_cache": 1e-9}], ids=str)
def test_offloading_and_the_step_cache_change_nothing(fun, options):
    sources = ModelSources(fun / "diffusers", text_encoder="none")
    found, expected = (sample(DiffusersBackbone.load(sources, device="cpu", steps=4, **one)) for one in (options, {}))
    assert torch.equal(found, expected)


def test_experts_take_turns_on_a_card_that_holds_one(fun, monkeypatch):
    room, visits = [True], []
    monkeypatch.setattr(backbone_module, "fits", lambda *_: room.pop(0))
    backbone = DiffusersBackbone.load(ModelSources(fun / "diffusers", text_encoder="none"), device="cpu", steps=4)
    visiting = backbone_module.visiting
    monkeypatch.setattr(backbone_module, "visiting", lambda one, device: visits.append(one) or visiting(one, device))
    room += [False, True]
    sample(backbone)
    assert backbone.offload == "model" and visits == backbone.transformers


def test_half_a_model_or_a_wrong_pair_is_refused(fun, tiny_base, tmp_path):
    high, low = (fun / f"fun_{noise}_noise.safetensors" for noise in ("high", "low"))
    save_file(random_tensors(Architecture(128, 32, 2, 1)), other := tmp_path / "other.safetensors")
    save_file(random_tensors(adapter=True), checkpoint := tmp_path / "checkpoint.safetensors")
    for argv, message in (
        (["--base-model", shutil.copy(high, tmp_path)], "fun_low_noise.safetensors is missing"),
        (["--base-model", low, "--low-noise-model", high], "low-noise expert, given as the high"),
        (["--base-model", high, "--low-noise-model", other], "differ in size"),
        (["--low-noise-model", low], "needs its high-noise one"),
        (["--base-model", high, "--checkpoint", checkpoint], "checkpoints are for Wan 2.1"),
        (["--base-model", tiny_base, "--low-noise-lora", other], "has one expert"),
        (["--base-model", tiny_base, "--fast"], "has width 128"),
    ):
        with pytest.raises(InputError, match=message):
            models.check_models(parse(*argv))


def test_names_tell_the_experts_apart():
    assert low_noise_twin("high_noise/Wan2.2-HighNoise-Q8.gguf") == "high_noise/Wan2.2-LowNoise-Q8.gguf"
    assert low_noise_twin("Fun_A14B_HIGH_bf16.safetensors") == "Fun_A14B_LOW_bf16.safetensors"
    for name in ("low_poly.safetensors", "HIGHWAY.safetensors", "high_noise/model.safetensors", "HIGH_and_LOW.pt"):
        assert expert_named(name) is None


@pytest.mark.parametrize(("width", "experts"), list(drafts.DRAFTS))
def test_fast_fetches_the_models_own_loras_and_takes_their_settings(
    fun, tiny_base, hub, tmp_path, monkeypatch, width, experts
):
    draft, base = drafts.DRAFTS[width, experts], fun / "diffusers" if experts == 2 else tiny_base
    monkeypatch.setitem(drafts.DRAFTS, (TINY.width, experts), draft)
    for number, name in enumerate(draft.loras):
        hub.repositories["/".join(PurePosixPath(name).parts[:2])] = tmp_path / "loras"
        bias_lora(tmp_path.joinpath("loras", *PurePosixPath(name).parts[2:]), number + 1)
    fast, plain = load("--base-model", base, "--fast"), load("--base-model", base)
    for number, (one, other) in enumerate(zip(biases(fast), biases(plain), strict=True)):
        torch.testing.assert_close(one, other + number + 1)
    sampling = fast.backbone.sampling
    assert (sampling.steps, sampling.cfg, sampling.shift) == (4, 1, draft.sampling.shift)
    assert [len(steps) for _, steps in fast.backbone._turns(sigmas(4, draft.sampling.shift)[:-1])] == [
        4 // experts
    ] * experts
    assert sample(fast.backbone).equal(sample(fast.backbone))
    usual = [f"--{name}={getattr(plain.backbone.sampling, name)}" for name in ("steps", "cfg", "shift", "sampler")]
    longer = load("--base-model", base, "--fast", *usual)
    assert longer.backbone.sampling == plain.backbone.sampling and longer.identity != plain.identity
