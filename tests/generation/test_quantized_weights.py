"""ComfyUI's scaled fp8 and GGUF files, and holding a model in 8 bits."""

import gguf
import pytest
import torch
from safetensors.torch import save_file
from support.tiny_models import random_tensors, write_vae_file
from test_model_options import parse
from test_two_experts import sample

from permavid.cli import models
from permavid.errors import InputError
from permavid.generation.architecture import LARGE_LAYERS
from permavid.generation.checkpoint import read_weights
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.placement import stored_bytes

TENSORS = random_tensors()
LARGE = [name for name in TENSORS if LARGE_LAYERS.search(name)]


def error(found, exact):
    return float((found.float() - exact.float()).norm() / exact.float().norm())


@pytest.fixture
def load(tmp_path):
    save_file(TENSORS, tmp_path / "plain.safetensors")
    vae = write_vae_file(tmp_path / "vae.safetensors")

    def of(name="plain.safetensors", offload="none", **sources):
        model = ModelSources(tmp_path / name, vae=vae, text_encoder="none", **sources)
        return DiffusersBackbone.load(model, device="cpu", offload=offload, steps=2)

    return of


@pytest.mark.parametrize(
    ("scale", "hints"),
    [("scale_weight", ["scaled_fp8", "blocks.0.ffn.0.scale_input"]), ("weight_scale", ["blocks.0.ffn.0.comfy_quant"])],
)
def test_a_scaled_fp8_file_samples_as_its_values_in_16_bits_do(load, tmp_path, scale, hints):
    stored, values = TENSORS | {name: torch.zeros(2, dtype=torch.uint8) for name in hints}, dict(TENSORS)
    for name in LARGE:
        factor = stored[name.removesuffix("weight") + scale] = TENSORS[name].float().abs().max() / 448
        stored[name] = (TENSORS[name].float() / factor).to(torch.float8_e4m3fn)
        values[name] = (stored[name].float() * factor).bfloat16()
    save_file({f"model.diffusion_model.{name}": one for name, one in stored.items()}, tmp_path / "fp8.safetensors")
    save_file(values, tmp_path / "values.safetensors")
    assert torch.equal(sample(load("fp8.safetensors")), sample(load("values.safetensors")))


def test_a_gguf_file_gives_its_weights_and_a_cut_one_is_refused(load, tmp_path):
    writer = gguf.GGUFWriter(file := tmp_path / "model.gguf", "wan")
    for name, tensor in TENSORS.items():
        kind = gguf.GGMLQuantizationType["Q8_0" if name in LARGE else "F32"]
        writer.add_tensor(name, gguf.quantize(tensor.float().numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file(), writer.close()
    for name, found in read_weights(file).state_dict().items():
        assert error(found, TENSORS[name]) <= (0.01 if name in LARGE else 0)
    assert 0 < error(sample(load(file.name)), sample(load())) < 0.01
    (cut := tmp_path / "cut.gguf").write_bytes(file.read_bytes()[:-5000])
    with pytest.raises(InputError, match="cut short"):
        read_weights(cut)


def test_int8_holds_a_byte_a_weight_takes_loras_and_changes_little(load, tmp_path):
    pytest.importorskip("torchao")
    save_file({"blocks.1.ffn.2.diff": 30 * torch.eye(128, 64)}, lora := tmp_path / "lora.safetensors")
    plain, small = (load(loras=((lora, 1),), quantize=one) for one in (None, "int8"))
    weight, latents = small.transformer.blocks[1].ffn.net[0].proj.weight, sample(small)
    assert stored_bytes(weight) < 1.1 * weight.numel() and small.identity != plain.identity
    assert 0 < error(latents, sample(plain)) < 0.2 * error(latents, sample(load()))
    for offload in ("model", "block"):
        assert torch.equal(sample(load(offload=offload, loras=((lora, 1),), quantize="int8")), latents)


def test_fp8_products_stay_near_those_in_16_bits(load, monkeypatch):
    """torchao insists on a recent card, but torch can emulate its products on a CPU."""
    monkeypatch.setattr(
        pytest.importorskip("torchao.quantization.quant_api"), "_check_hardware_support", lambda _: None
    )
    monkeypatch.setattr("permavid.generation.diffusers_wan.backbone.pick_dtype", lambda device: torch.bfloat16)
    small = load(quantize="fp8")
    assert small.transformer.blocks[1].attn1.to_q.weight.qdata.dtype == torch.float8_e4m3fn
    assert 0 < error(sample(small), sample(load())) < 0.03


def test_fp8_products_are_refused_where_the_card_has_none():
    with pytest.raises(InputError, match="Use --quantize int8"):
        models.check_models(parse("--quantize", "fp8", "--device", "cpu"))
