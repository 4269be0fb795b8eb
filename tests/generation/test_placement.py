"""Offloading and compiling, on the best device that the tests may use."""

from copy import deepcopy
from functools import partial

import pytest
import torch
from diffusers import AutoencoderKLWan
from support.tiny_models import GOLDEN_CHECKPOINT

from permavid.camera import CameraPath
from permavid.generation.architecture import Architecture
from permavid.generation.conditioning import Conditioning
from permavid.generation.diffusers_wan import backbone as backbone_module
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.diffusers_wan.vae import keep_channels_last
from permavid.generation.placement import visiting
from permavid.generation.sampling import Sampling

CONTEXT = torch.randn(1, 96, 3, 4, 6, generator=torch.Generator().manual_seed(0))
CONDITIONING = Conditioning(CONTEXT, 1, CameraPath.from_script("left-5-2.0"))


def load(base, **options):
    return DiffusersBackbone.load(ModelSources(base, GOLDEN_CHECKPOINT), steps=2, cfg=2, **options)


def sample(backbone):
    return backbone.denoise(CONDITIONING, "a room", 7, lambda done, total: None)


@pytest.fixture
def card(monkeypatch):
    """Makes `cpu:0` act as a GPU: a tensor is copied on its way there, and again on its way back."""
    there, to, device = {}, torch.Tensor.to, torch.device("cpu", 0)

    def move(tensor, *args, **how):
        target = next((arg for arg in args if isinstance(arg, torch.device)), None)
        if target is None or (target == device) == (tensor.data_ptr() in there):
            return to(tensor, *args, **how)
        moved = to(tensor, *args, **how | {"copy": True})
        return there.setdefault(moved.data_ptr(), moved) if target == device else moved

    monkeypatch.setattr(torch.Tensor, "to", move)
    monkeypatch.setattr(backbone_module, "pick_device", lambda name: device)
    return there


@pytest.mark.parametrize("offload", ["model", "block"])
def test_offloaded_weights_are_never_copied_back(tiny_base, card, offload):
    backbone = load(tiny_base, offload=offload)
    layer, on_card = backbone.transformer.blocks[1].attn1.to_q, []
    layer.register_forward_hook(lambda *_: on_card.append(layer.weight.data_ptr() in card))
    home = layer.weight.data
    assert torch.equal(sample(backbone), sample(load(tiny_base, offload="none")))
    assert on_card and all(on_card) and layer.weight.data_ptr() == home.data_ptr()


def test_a_visit_that_fails_leaves_the_weights_at_home():
    layer = torch.nn.Linear(2, 2)
    home = layer.weight.data
    with pytest.raises(torch.OutOfMemoryError), visiting(layer, torch.device("cpu", 0)):
        layer.weight.data = home.clone()
        raise torch.OutOfMemoryError
    assert layer.weight.data_ptr() == home.data_ptr()


@pytest.mark.parametrize("options", [{}, {"offload": "block"}, {"step_cache": 1e9}], ids=str)
def test_compiled_blocks_give_the_same_latents(tiny_base, monkeypatch, options):
    graphs = []

    def backend(graph, inputs):  # Building CPU kernels takes a minute, and a C++ compiler.
        graphs.append(graph.code)
        return torch._inductor.compile(graph, inputs) if torch.cuda.is_available() else graph.forward

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    found, expected = (sample(load(tiny_base, compile=compiled, **options)) for compiled in (True, False))
    assert any("scaled_dot_product_attention" in code for code in graphs)
    assert (found - expected).norm() < 0.05 * expected.norm()


@pytest.mark.parametrize(
    ("device", "width", "steps", "compiled"),
    [("cuda", 1536, 20, True), ("cuda", 1536, 4, False), ("cuda", 256, 50, False), ("cpu", 1536, 50, False)],
)
def test_compiling_is_the_default_where_it_pays(device, width, steps, compiled):
    architecture = Architecture(width=width, feed_forward=8, blocks=2, vace_blocks=1)
    assert backbone_module._worth_compiling(architecture, Sampling(steps=steps), torch.device(device)) == compiled


def test_the_vae_stays_on_the_card_only_beside_a_model_that_stays(tiny_base, card):
    for offload in ("none", "model"):
        backbone = load(tiny_base, offload=offload)
        assert (next(backbone.codec.vae.parameters()).data_ptr() in card) == (offload == "none")


@torch.no_grad()
def test_the_vae_gives_the_same_with_its_channels_last():
    torch.manual_seed(0)
    stock, clip = AutoencoderKLWan(base_dim=8).eval(), torch.rand(1, 3, 9, 32, 48)
    for name, weight in stock.named_parameters():
        if name.endswith("gamma"):
            weight.uniform_(0.5, 1.5)
    keep_channels_last(ours := deepcopy(stock))
    latents = stock.encode(clip).latent_dist.mode()
    torch.testing.assert_close(ours.encode(clip).latent_dist.mode(), latents, atol=1e-4, rtol=0)
    torch.testing.assert_close(ours.decode(latents).sample, stock.decode(latents).sample, atol=1e-4, rtol=0)


@pytest.mark.parametrize("offload", ["none", "block"])
def test_a_compile_that_fails_is_tried_once_and_loses_nothing(tiny_base, monkeypatch, caplog, offload):
    def failing(graph, inputs):
        raise FileNotFoundError("The path of a fused kernel is too long")

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=failing))
    found, expected = (sample(load(tiny_base, compile=compiled, offload=offload)) for compiled in (True, False))
    assert torch.equal(found, expected) and caplog.text.count("Compiling failed") == 1
