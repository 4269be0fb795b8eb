"""Offloading and compiling, on the best device that the tests may use."""

from functools import partial

import pytest
import torch
from support.tiny_models import GOLDEN_CHECKPOINT

from permavid.camera import CameraPath
from permavid.errors import InputError
from permavid.generation.conditioning import Conditioning
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.placement import visiting

CONTEXT = torch.randn(1, 96, 3, 4, 6, generator=torch.Generator().manual_seed(0))
CONDITIONING = Conditioning(CONTEXT, 1, CameraPath.from_script("left-5-2.0"))


def load(base, **options):
    return DiffusersBackbone.load(ModelSources(base, GOLDEN_CHECKPOINT), steps=2, cfg=2, **options)


def sample(backbone):
    return backbone.denoise(CONDITIONING, "a room", 7, lambda done, total: None)


@pytest.mark.parametrize("offload", ["model", "block"])
def test_offloaded_weights_are_never_copied_back(tiny_base, offload):
    backbone = load(tiny_base, offload=offload)
    before = [weight.data_ptr() for weight in backbone.transformer.parameters()]
    assert torch.equal(sample(backbone), sample(load(tiny_base, offload="none")))
    assert [weight.data_ptr() for weight in backbone.transformer.parameters()] == before


def test_a_visit_that_fails_leaves_the_weights_at_home():
    layer = torch.nn.Linear(2, 2)
    home = layer.weight.data
    with pytest.raises(torch.OutOfMemoryError), visiting(layer, torch.device("cpu")):
        layer.weight.data = home.clone()
        raise torch.OutOfMemoryError
    assert layer.weight.data_ptr() == home.data_ptr()


@pytest.mark.parametrize("options", [{}, {"offload": "block"}, {"step_cache": 1e9}], ids=str)
def test_compiled_blocks_give_the_same_latents(tiny_base, monkeypatch, options):
    if not torch.cuda.is_available():  # Building CPU kernels takes a minute, and a C++ compiler.
        monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="eager"))
    found, expected = (sample(load(tiny_base, compile=compiled, **options)) for compiled in (True, False))
    assert (found - expected).norm() < 0.05 * expected.norm()


def test_without_a_compiler_nothing_is_loaded(tmp_path, monkeypatch):
    def missing(graph, inputs):
        raise FileNotFoundError("g++")

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=missing))
    with pytest.raises(InputError, match="Compiling needs .* Leave out --compile"):
        load(tmp_path / "no model", compile=True)
