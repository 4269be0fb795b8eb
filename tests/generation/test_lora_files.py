import json

import pytest
import torch
from safetensors.torch import save_file
from support.tiny_models import TINY

from permavid.errors import InputError
from permavid.generation.architecture import to_diffusers
from permavid.generation.diffusers_wan.lora import read_lora

DOWN, UP = torch.linspace(-1, 1, 4 * 128).view(4, 128), torch.linspace(0, 1, 128 * 4).view(128, 4)
LAYER = "diffusion_model.blocks.1.self_attn.o"
PLAIN = {f"{LAYER}.lora_A.weight": DOWN, f"{LAYER}.lora_B.weight": UP}


def merged(folder, tensors, strength=1.0, metadata=None):
    """What the LoRA adds to each tensor that it changes."""
    save_file({name: tensor.clone() for name, tensor in tensors.items()}, folder / "lora.safetensors", metadata)
    zeros = [(name, torch.zeros(shape)) for name, shape in TINY.shapes().items()]
    tensors = read_lora(folder / "lora.safetensors", TINY, strength).merged(zeros)
    return {to_diffusers(name): tensor for name, tensor in tensors if tensor.any()}


@pytest.mark.parametrize(
    ("layer", "down", "up"),
    [
        (LAYER, "lora_down", "lora_up"),
        ("blocks.1.self_attn.o", "lora_A.default", "lora_B.default"),
        ("transformer.blocks.1.attn1.to_out.0", "lora_A", "lora_B"),
        ("lora_unet_blocks_1_self_attn_o", "lora_down", "lora_up"),
    ],
)
def test_every_spelling_gives_the_same_change(tmp_path, layer, down, up):
    tensors = {f"{layer}.{down}.weight": DOWN, f"{layer}.{up}.weight": UP, f"{layer}.alpha": torch.tensor(2.0)}
    torch.testing.assert_close(merged(tmp_path, tensors, 0.5), {"blocks.1.attn1.to_out.0.weight": UP @ DOWN / 4})


def test_diffusers_keeps_its_alpha_in_the_metadata(tmp_path):
    metadata = {"lora_adapter_metadata": json.dumps({"transformer.lora_alpha": 8})}
    torch.testing.assert_close(merged(tmp_path, PLAIN, 1, metadata), {"blocks.1.attn1.to_out.0.weight": 2 * UP @ DOWN})


def test_the_differences_in_distillation_loras_are_applied(tmp_path):
    ones = torch.ones(128)
    tensors = {
        f"{LAYER}.diff_b": ones,
        "diffusion_model.blocks.0.norm3.diff": ones,
        "diffusion_model.vace_blocks.0.diff_m": ones.repeat(1, 6, 1),
        "diffusion_model.head.head.diff_b": ones[:64],
    }
    changed = {
        "blocks.1.attn1.to_out.0.bias",
        "blocks.0.norm2.weight",
        "vace_blocks.0.scale_shift_table",
        "proj_out.bias",
    }
    assert merged(tmp_path, tensors).keys() == changed


def test_an_image_to_video_lora_loses_only_its_image_layers(tmp_path, caplog):
    extra = {
        "diffusion_model.blocks.0.cross_attn.k_img.diff_b": torch.ones(128),
        "diffusion_model.patch_embedding.diff": torch.ones(128, 36, 1, 2, 2),
    }
    assert merged(tmp_path, PLAIN | extra).keys() == {"blocks.1.attn1.to_out.0.weight"}
    assert "image-to-video" in caplog.text


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({name.replace(".1.", ".39."): tensor for name, tensor in PLAIN.items()}, "another model"),
        (PLAIN | {f"{LAYER}.lora_A.weight": torch.ones(4, 256)}, "other size"),
        ({f"{LAYER}.lora_A.weight": DOWN}, "no whole LoRA layer"),
        (PLAIN | {f"{LAYER}.dora_scale": torch.ones(128)}, "not a plain LoRA"),
    ],
)
def test_a_lora_that_does_not_fit_is_refused(tmp_path, tensors, message):
    with pytest.raises(InputError, match=message):
        merged(tmp_path, tensors)
