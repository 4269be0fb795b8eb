import math
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file
from support.tiny_models import TINY, random_tensors

from permavid.errors import InputError
from permavid.generation.architecture import Architecture, adapter_shapes, part_of, to_diffusers, to_released
from permavid.generation.checkpoint import load_adapter, read_weights
from permavid.generation.settings import Settings

STOCK, TUNED = random_tensors(), random_tensors(adapter=True, seed=1)


@pytest.fixture
def save(tmp_path):
    def save(name, tensors, metadata=None):
        save_file(tensors, tmp_path / f"{name}.safetensors", metadata)
        return tmp_path / f"{name}.safetensors"

    return save


def only(tensors, *parts):
    return {name: tensor for name, tensor in tensors.items() if part_of(name) in parts}


@pytest.mark.parametrize(
    ("architecture", "counts"),
    [
        (Architecture(1536, 8960, 30, 15), [(825, 1_418_996_800), (439, 734_975_232), (6, 51_909_120)]),
        (Architecture(5120, 13824, 40, 8), [(1095, 14_288_491_584), (236, 3_049_101_312), (6, 503_331_840)]),
    ],
)
def test_the_released_sizes_have_their_known_counts(architecture, counts):
    shapes = architecture.shapes() | adapter_shapes(architecture.width)
    parts = [only(shapes, part) for part in ("DiT", "VACE branch", "camera adapter")]
    assert [(len(part), sum(map(math.prod, part.values()))) for part in parts] == counts
    assert Architecture.of(shapes) == architecture


def test_names_map_as_in_diffusers_and_back():
    from diffusers.loaders.single_file_utils import convert_wan_transformer_to_diffusers

    theirs = convert_wan_transformer_to_diffusers({name: name for name in STOCK})
    assert {to_diffusers(name): name for name in STOCK} == theirs
    assert all(to_released(name) == to_released(released) == released for name, released in theirs.items())


@pytest.mark.parametrize(
    "parts", [("camera adapter",), ("DiT", "camera adapter"), ("DiT", "VACE branch", "camera adapter")]
)
def test_each_part_comes_from_the_checkpoint_if_it_is_there(save, parts):
    weights = read_weights(save("stock", STOCK), save("tuned", only(TUNED, *parts)))
    expected = STOCK | only(TUNED, *parts)
    found = weights.state_dict() | weights.load_adapter().state_dict(prefix="control_adapter.")
    assert weights.architecture == TINY
    assert found.keys() == expected.keys()
    assert all(torch.equal(found[name], expected[name]) for name in expected)


def test_prefixes_and_fp8_are_accepted(save):
    stock = {f"model.diffusion_model.{name}": tensor.to(torch.float8_e4m3fn) for name, tensor in STOCK.items()}
    weights = read_weights(save("stock", stock))
    assert weights.state_dict().keys() == STOCK.keys()
    assert weights.load_adapter() is None


def without(name):
    return {key: tensor for key, tensor in TUNED.items() if key != name}


@pytest.mark.parametrize(
    ("checkpoint", "message"),
    [
        (without("control_adapter.residual_blocks.0.conv2.bias"), "lacks .*conv2.bias"),
        (without("blocks.1.ffn.2.bias"), "lacks .*blocks.1.ffn.2.bias"),
        (without("text_embedding.0.weight"), "lacks text_embedding.0.weight"),
        (without("vace_blocks.0.after_proj.bias"), "lacks .*after_proj"),
        (TUNED | {"control_adapter.extra.weight": torch.ones(1)}, "control_adapter.extra.weight"),
        (TUNED | {"camera_encoder.weight": torch.ones(1)}, "camera_encoder.weight"),
        (TUNED | {"blocks.0.ffn.0.weight_scale": torch.ones(64, 4)}, "quantised"),
        (TUNED | {"patch_embedding.weight": torch.ones(128, 36, 1, 2, 2)}, "has shape"),
        (TUNED | {"text_embedding.0.weight": torch.ones(3)}, "not Wan2.1-VACE"),
        (TUNED | {"head.head.bias": torch.ones(64, dtype=torch.int8)}, "quantised"),
        (random_tensors(replace(TINY, width=256, text_width=8)), "width 128 but .* width 256"),
        ({"unet.weight": torch.ones(1)}, "not a Wan2.1-VACE"),
    ],
)
def test_a_wrong_checkpoint_is_refused(save, checkpoint, message):
    with pytest.raises(InputError, match=message):
        read_weights(save("stock", STOCK), save("tuned", checkpoint))


def test_a_base_without_the_branch_is_refused(save):
    with pytest.raises(InputError, match="no VACE branch"):
        read_weights(save("t2v", only(STOCK, "DiT")), save("tuned", only(TUNED, "DiT", "camera adapter")))


@pytest.mark.parametrize("length", [0, 5, 1000, -1])
def test_a_cut_file_is_refused(save, length):
    file = save("stock", STOCK)
    file.write_bytes(file.read_bytes()[:length])
    with pytest.raises(InputError, match="not a whole safetensors file"):
        read_weights(file)


def test_the_adapter_loads_alone(save):
    assert load_adapter(save("tuned", TUNED)).width == TINY.width
    with pytest.raises(InputError, match="no camera adapter"):
        load_adapter(save("stock", STOCK))


def test_settings_travel_in_the_metadata(save):
    settings = Settings(steps=8, size=(64, 32), uses_text=False, training={"step": 3})
    assert read_weights(save("tuned", TUNED, settings.metadata())).settings == settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 2, "new": 1}', "newer"),
        ('{"version": 2}', "Update"),
        ("{", "damaged"),
        ('{"vae": "../x"}', "outside"),
    ],
)
def test_bad_settings_are_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        read_weights(save("tuned", TUNED, {"permavid": text}))
