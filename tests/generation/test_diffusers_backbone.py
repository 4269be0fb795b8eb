import numpy as np
import pytest
import torch
from diffusers import UniPCMultistepScheduler, WanVACEPipeline
from PIL import Image
from support.tiny_models import GOLDEN_BRANCH, GOLDEN_CHECKPOINT, StandInCodec, tiny_vae, write_vae_file
from transformers import UMT5EncoderModel

from permavid.camera import CameraPath
from permavid.errors import InputError
from permavid.generation.checkpoint import read_weights
from permavid.generation.conditioning import Conditioner, to_clip, to_frames
from permavid.generation.diffusers_wan import backbone as backbone_module
from permavid.generation.diffusers_wan import text as text_module
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.diffusers_wan.text import TextEncoder
from permavid.generation.diffusers_wan.transformer import load_transformer, steps_cached, velocity
from permavid.generation.diffusers_wan.vae import WanCodec, load_vae
from permavid.generation.placement import fits
from permavid.generation.sampling import Sampling

FRAMES = np.random.default_rng(0).integers(0, 256, (5, 32, 48, 3), dtype=np.uint8)
CONDITIONING = Conditioner(StandInCodec().encode).from_references(
    FRAMES[0], FRAMES[1:3], CameraPath.from_script("left-5-2.0")
)


def fake_text(prompts):
    return [torch.randn(4, 4096, generator=torch.Generator().manual_seed(len(prompt))) for prompt in prompts]


def make(dtype=torch.float32, offload="none", text=fake_text, **sampling):
    weights = read_weights(GOLDEN_BRANCH, GOLDEN_CHECKPOINT)
    models = load_transformer(weights, dtype), weights.load_adapter().to(dtype)
    return DiffusersBackbone(*models, StandInCodec(), text, Sampling(**{"steps": 3} | sampling), offload=offload)


def sample(backbone, on_step=lambda done, total: None):
    return backbone.denoise(CONDITIONING, "a room", 7, on_step)


def calls_to(module):
    calls = []
    module.register_forward_pre_hook(lambda module, args: calls.append(args))
    return calls


def test_a_control_video_gives_what_diffusers_own_pipeline_gives(tiny_base):
    mask = np.random.default_rng(1).random(FRAMES.shape[:3]) < 0.5
    backbone = DiffusersBackbone.load(ModelSources(tiny_base), device="cpu", steps=3)
    conditioning = Conditioner(backbone.encode).from_control(FRAMES, mask)
    found = backbone.denoise(conditioning, "a  red，room ", 3, lambda done, total: None)

    class ComfyLevels(UniPCMultistepScheduler):
        def set_timesteps(self, steps, device):
            super().set_timesteps(sigmas=np.linspace(1, 0, steps + 1)[:-1])
            self.timesteps = self.sigmas[:-1] * 1000

    pipeline = WanVACEPipeline(
        text_module.AutoTokenizer.from_pretrained(tiny_base / "tokenizer"),
        UMT5EncoderModel.from_pretrained(tiny_base / "text_encoder"),
        backbone.codec.vae,
        ComfyLevels(prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=8),
        backbone.transformer,
    )
    kept = []
    expected = pipeline(
        prompt="a  red，room ",
        negative_prompt=backbone.sampling.negative_prompt,
        guidance_scale=6,
        video=list(map(Image.fromarray, FRAMES)),
        mask=[Image.fromarray(frame).convert("L") for frame in mask],
        callback_on_step_end=lambda pipeline, step, time, tensors: kept.append(tensors["latents"]) or {},
        **{"height": 32, "width": 48, "num_frames": 5, "num_inference_steps": 3, "latents": conditioning.noise(3)},
    ).frames[0]
    torch.testing.assert_close(found, kept[-1], atol=2e-3, rtol=0)
    np.testing.assert_allclose(to_frames(backbone.decode(kept[-1])) / 255, expected, atol=0.6 / 255)


def test_constant_work_is_done_once():
    backbone, steps = make(), []
    adapter, transformer = calls_to(backbone.adapter.conv), calls_to(backbone.transformer)
    first, second = (calls_to(block.attn1.to_q) for block in backbone.transformer.blocks[:2])
    sample(backbone, lambda done, total: steps.append((done, total)))
    assert len(adapter) == 2 + 1
    assert (len(transformer), len(first), len(second)) == (6, 3, 6)
    assert steps == [(0, 3), (1, 3), (2, 3), (3, 3)]


@pytest.mark.parametrize(
    ("settings", "passes"), [({"cfg": 1}, 3), ({"text": None}, 3), ({"guidance_interval": (0, 0.3)}, 4)]
)
def test_the_negative_pass_runs_only_where_it_counts(settings, passes):
    backbone = make(**settings)
    calls = calls_to(backbone.transformer)
    sample(backbone)
    assert len(calls) == passes


def test_no_text_is_the_same_as_a_full_length_of_zeros():
    padded = make(text=lambda prompts: [torch.zeros(0, 4096)], cfg=1)
    torch.testing.assert_close(sample(make(text=None)), sample(padded), atol=1e-4, rtol=0)


@pytest.mark.parametrize("offload", ["model", "block"])
def test_offloading_changes_nothing(offload):
    assert torch.equal(sample(make(offload=offload, step_cache=1e-9)), sample(make()))


def test_bf16_sees_rounded_timesteps():
    backbone = make(torch.bfloat16, cfg=1)
    calls = calls_to(backbone.transformer.condition_embedder)
    assert sample(backbone).dtype == torch.float32
    assert [float(args[0]) for args in calls] == [1000, 908, 716]


def test_bf16_stays_near_float32_where_no_timestep_is_rounded():
    found, exact = (sample(make(dtype, cfg=1, steps=2, shift=1)) for dtype in (torch.bfloat16, torch.float32))
    assert (found - exact).norm() < 0.05 * exact.norm()


def test_an_interrupted_chunk_leaves_the_model_as_it_was():
    backbone = make(step_cache=10)
    expected = sample(backbone)

    def fail(module, args):
        raise torch.OutOfMemoryError

    with backbone.transformer.blocks[1].ffn.register_forward_pre_hook(fail), pytest.raises(torch.OutOfMemoryError):
        backbone.denoise(CONDITIONING, "another prompt", 1, lambda done, total: None)
    assert not any(module._forward_hooks for module in backbone.transformer.modules())
    assert torch.equal(sample(backbone), expected)


@torch.no_grad()
def test_a_cached_step_adds_each_hint_once():
    transformer = make().transformer
    calls = calls_to(transformer.blocks[1].ffn)
    inputs = CONDITIONING.noise(0), torch.tensor([500.0]), fake_text(["a"])[0][None], CONDITIONING.context
    with steps_cached(transformer, 0.05), transformer.cache_context("cond"):
        computed, cached = velocity(transformer, *inputs), velocity(transformer, *inputs)
    assert len(calls) == 1
    torch.testing.assert_close(cached, computed, atol=1e-4, rtol=0)


def test_nan_is_an_error_and_not_a_black_video():
    backbone = make(steps=1, cfg=1)
    backbone.transformer.proj_out.bias.data[0] = torch.nan
    with pytest.raises(InputError, match="NaN"):
        sample(backbone)


def test_the_text_encoder_loads_only_for_new_prompts(tiny_base, monkeypatch):
    loads, load = [], UMT5EncoderModel.from_pretrained
    monkeypatch.setattr(UMT5EncoderModel, "from_pretrained", lambda *a, **k: loads.append(a) or load(*a, **k))
    monkeypatch.setattr(text_module, "CACHED_PROMPTS", 2)
    encode = TextEncoder(tiny_base)
    first = encode(["a room", "bad"])
    assert all(map(torch.equal, first, encode(["a room", "bad"])))
    assert len(loads) == 1
    assert len(encode(["long " * 600, "bad"])[0]) == 512
    encode(["bad"])
    assert len(loads) == 2
    encode(["a room"])
    assert len(loads) == 3


def test_a_vae_file_is_the_same_as_its_folder(tiny_base, tmp_path):
    file, folder = load_vae(write_vae_file(tmp_path / "vae.safetensors")), load_vae(tiny_base / "vae")
    assert torch.equal(WanCodec(file).encode(to_clip(FRAMES)), WanCodec(folder).encode(to_clip(FRAMES)))


def test_the_vae_turns_to_tiles_when_memory_runs_out():
    vae = tiny_vae()

    def fail(module, args):
        if not vae.use_tiling:
            raise torch.OutOfMemoryError

    vae.decoder.register_forward_pre_hook(fail)
    assert WanCodec(vae).decode(torch.zeros(1, 16, 2, 2, 2)).shape == (1, 3, 5, 16, 16)


@pytest.mark.parametrize(
    ("asked", "spare", "at_first", "for_the_chunk"),
    [
        ("auto", 80e9, "none", "none"),
        ("auto", 1e6, "model", "model"),
        ("auto", 1e3, "model", "block"),
        ("model", 1e3, "model", "model"),
    ],
)
def test_offloading_follows_the_free_memory(monkeypatch, asked, spare, at_first, for_the_chunk):
    weights = sum(parameter.nbytes for parameter in make().transformer.parameters())
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (weights + spare, 80e9))
    monkeypatch.setattr(backbone_module, "fits", lambda model, device, more: fits(model, torch.device("cuda"), more))
    backbone = make(offload=asked, steps=1, cfg=1)
    assert backbone.offload == at_first
    sample(backbone)
    assert backbone.offload == for_the_chunk
