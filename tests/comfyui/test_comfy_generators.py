"""The Wan generators on stock loaders, LoRAs, patches and samplers."""

import numpy as np
import pytest
from safetensors.torch import load_file, save_file
from support.comfy_rig import CHECKPOINT, STOCK, difference, frames_of
from support.comfy_server import Failed
from support.tiny_models import random_tensors

from permavid.cli import main
from permavid.engine.step import chunk_seed
from permavid.generation.architecture import Architecture
from permavid.generation.settings import Settings

pytestmark = pytest.mark.comfyui

LORA = "Wan21_CausVid_14B_T2V_lora_rank32.safetensors"


def models(server, folder="diffusion_models"):
    (place := server.base / "models" / folder).mkdir(exist_ok=True)
    return place


def videos(rig, world, *generators, script="turn left 20"):
    moves = [rig.move(world, generator, script, match_colour=False) for generator in generators]
    return [frames_of(moved) for moved in rig.values(*moves)]


def test_a_path_gives_exactly_its_frames_with_depth(rig, done):
    start = rig.sample()
    moved = rig.move(start, rig.wan(), "forward 1 for 14 frames", chunk_frames=9, depth_model=rig.depth_model())
    before, world = rig.values(start, moved)
    assert (len(before), len(world), world.size, done.chunks) == (1, 14, (48, 32), 2)
    assert np.array_equal(world.frame(0), before.view)
    assert world.path.camera_to_world[-1, 2, 3] == pytest.approx(1)
    assert world.memory.depth(-1).all()


def test_the_camera_the_prompt_and_the_seed_each_change_the_frames(rig):
    world, generator = rig.sample(), rig.wan()
    other_words = rig.add("PermaVidPrompt", world=world, prompt="a lazy dog")
    moves = [
        rig.move(world, generator),
        rig.move(world, generator, "turn right 20"),
        rig.move(other_words, generator),
        rig.move(world, generator, seed=1),
    ]
    plain, *others = map(frames_of, rig.values(*moves))
    assert not any(np.array_equal(plain, other) for other in others)


def test_a_model_without_an_adapter_gets_the_vace_method(rig):
    stock = rig.stock()
    generators = [rig.wan(stock, method=method) for method in ("auto", "vace", "vace depth only")]
    auto, vace, depth_only, with_camera = videos(rig, rig.sample(), *generators, rig.wan())
    assert np.array_equal(auto, vace)
    assert not np.array_equal(auto, depth_only) and not np.array_equal(auto, with_camera)


def test_the_adapter_on_a_stock_loaders_model_equals_the_checkpoint(rig, server):
    files = [str(models(server) / name) for name in (CHECKPOINT, STOCK)]
    merged, adapter = models(server) / "merged.safetensors", models(server, "model_patches") / "camera.safetensors"
    assert not main(
        ["convert", files[0], "--base-model", files[1], "--out", str(merged), "--adapter-out", str(adapter)]
    )
    patched = rig.add("PermaVidCameraAdapter", model=rig.stock(merged.name), adapter=adapter.name)
    twice = rig.add("PermaVidCameraAdapter", model=patched, adapter=CHECKPOINT)
    whole, *others = videos(rig, rig.sample(), rig.wan(), rig.wan(patched), rig.wan(twice))
    assert all(np.array_equal(whole, other) for other in others)


def test_a_lora_applies_before_or_after_the_adapter(rig):
    def lora(model):
        return rig.add("LoraLoaderModelOnly", model=model, lora_name=LORA)

    first = rig.add("PermaVidCameraAdapter", model=lora(rig.stock()), adapter=CHECKPOINT)
    before, after, plain = videos(rig, rig.sample(), rig.wan(first), rig.wan(lora(rig.checkpoint())), rig.wan())
    assert np.array_equal(before, after) and not np.array_equal(after, plain)


def test_fp8_stays_near_the_full_model(rig):
    small = rig.wan(rig.checkpoint(weight_dtype="fp8_e4m3fn"))
    full, fp8, stock = videos(rig, rig.sample(), rig.wan(), small, rig.wan(rig.stock()))
    assert 0 < difference(full, fp8) < difference(full, stock) / 2


@pytest.mark.parametrize("cache", ["EasyCache", "LazyCache"])
def test_step_caching_skips_passes_in_chunks_with_and_without_references(rig, done, cache):
    def run(model):
        before = done.passes
        video = rig.video(rig.script(world, rig.wan(model, steps=5, cfg=2), script, match_colour=False))
        return video, done.passes - before

    world, script = rig.sample(), "turn right 100, turn left 100"
    plain, passes = run(rig.checkpoint())
    idle, idle_passes = run(rig.add(cache, model=rig.checkpoint(), reuse_threshold=0))
    cached, fewer = run(rig.add(cache, model=rig.checkpoint(), reuse_threshold=3, start_percent=0))
    assert rig.server.stats["latent_frames"] > 2
    assert np.array_equal(idle, plain) and idle_passes == passes
    assert fewer < passes and cached.shape == plain.shape and not np.array_equal(cached, plain)


@pytest.mark.parametrize(
    ("settings", "references"),
    [({"memory": "none"}, 0), ({"references": 1}, 1), ({"references": 6, "fill": True}, 6)],
)
def test_retrieval_settings_decide_what_the_model_is_given(rig, settings, references):
    generator = rig.wan(retrieval=rig.add("PermaVidRetrieval", **settings))
    rig.value(rig.move(rig.looked_around(48, 32), generator, "turn right 100"))
    assert rig.server.stats["latent_frames"] == 2 + references


def by_hand(rig, world, generator, path, trim=True):
    chunk = rig.add("PermaVidCondition", world=world, generator=generator, path=path)
    wires = {"model": chunk[0], "positive": chunk[1], "negative": chunk[2], "latent_image": chunk[3]}
    sampled = rig.add("KSampler", **wires, seed=chunk_seed(0, 0), steps=1, cfg=1, scheduler="simple")
    samples = rig.add("TrimVideoLatent", samples=sampled, trim_amount=chunk[4]) if trim else sampled
    images = rig.add("VAEDecode", samples=samples, vae=rig[generator.id]["inputs"]["vae"])
    return chunk, rig.add("PermaVidRemember", world=world, path=path, images=images)


@pytest.mark.parametrize("method", ["permavid", "vace"])
def test_the_single_nodes_around_a_stock_sampler_equal_move(rig, method):
    world, generator, script = rig.sample(), rig.wan(method=method), "turn left 20 for 7 frames"
    _, remembered = by_hand(rig, world, generator, rig.path(script))
    single, looped = map(frames_of, rig.values(remembered, rig.move(world, generator, script)))
    assert single.shape == looped.shape == (7, 32, 48, 3)
    assert difference(single, looped) < 0.05


def test_references_must_be_trimmed_before_remembering(rig):
    world, generator, path = rig.looked_around(48, 32), rig.wan(), rig.path("turn right 100")
    chunk, remembered = by_hand(rig, world, generator, path)
    references, grown = rig.values(chunk[4], remembered)
    assert references > 0 and len(grown) == 21
    with pytest.raises(Failed, match="Trim Video Latent"):
        rig.value(by_hand(rig, world, generator, path, trim=False)[1])


@pytest.mark.golden
def test_the_stock_text_encoder_pads_with_zeros_as_the_weights_expect(rig):
    chunk = rig.add("PermaVidCondition", world=rig.sample(), generator=rig.wan(), path=rig.path("hold"))
    (text,) = rig.value(chunk[1])
    assert len(text) == 512 and text[:20].any(axis=1).all() and not text[60:].any()


def test_a_checkpoints_own_settings_are_followed_or_shown(rig, server, done):
    settings = Settings(uses_text=False, chunk_frames=5, steps=2, cfg=1, shift=3, size=(48, 32))
    tensors = random_tensors(Architecture(128, 64, 2, 1, text_width=8, time_features=16), adapter=True)
    save_file(tensors, models(server) / "own.safetensors", settings.metadata())
    model = rig.checkpoint(checkpoint="own.safetensors", base_model="none")
    generator = rig.wan(model, clip=None, steps=0, cfg=0)
    rig.add("TestProbe", value=rig.move(rig.sample(), generator, "forward 1 for 9 frames"))
    assert (model.id, "Trained at 48×32") in rig.run().texts
    assert (done.chunks, done.passes, server.stats["timesteps"]) == (2, 4, [1000, 750])
    rig.set(generator, model=rig.add("ModelSamplingSD3", model=model, shift=1)[0])
    rig.run()
    assert server.stats["timesteps"] == [1000, 500]


def wider(rig):
    save_file(random_tensors(Architecture(256, 8, 1, 1, 8, 16), adapter=True), models(rig.server) / "wide.safetensors")
    return "wide.safetensors"


def plain_wan(rig):
    tensors = load_file(models(rig.server) / STOCK)
    save_file({key: value for key, value in tensors.items() if "vace" not in key}, models(rig.server) / "t2v.sft")
    return rig.stock("t2v.sft")


def cut_short(rig):
    (models(rig.server) / "cut.safetensors").write_bytes((models(rig.server) / CHECKPOINT).read_bytes()[:50_000])
    return "cut.safetensors"


FAULTS = {
    "has no VACE branch. Load Wan2.1-VACE": lambda rig: rig.wan(plain_wan(rig)),
    "needs a camera adapter": lambda rig: rig.wan(rig.stock(), method="permavid"),
    "holds no camera adapter": lambda rig: rig.wan(rig.checkpoint(checkpoint=STOCK)),
    "has no VACE branch. The base model": lambda rig: rig.wan(rig.checkpoint(base_model="none")),
    "wide.safetensors has width 256": lambda rig: rig.wan(rig.checkpoint(checkpoint=wider(rig))),
    "adapter has width 256": lambda rig: rig.wan(
        rig.add("PermaVidCameraAdapter", model=rig.stock(), adapter=wider(rig))
    ),
    "download cut short": lambda rig: rig.wan(rig.checkpoint(checkpoint=cut_short(rig))),
    "needs a text encoder": lambda rig: rig.wan(clip=None),
    "text encoder is not Wan's": lambda rig: rig.wan(
        clip=rig.add("CLIPLoader", clip_name="qwen_2.5_vl_7b_fp8_scaled.safetensors", type="qwen_image")
    ),
    "VAE is not Wan 2.1's": lambda rig: rig.wan(vae=rig.add("VAELoader", vae_name="pixel_space")),
    "Add a depth model": lambda rig: rig.wan(rig.stock()),
}


@pytest.mark.parametrize("message", FAULTS)
def test_wrong_models_are_named_before_any_sampling(rig, done, message):
    with pytest.raises(Failed, match=message):
        rig.value(rig.script(rig.sample(), FAULTS[message](rig), "forward 1, forward 1", chunk_frames=5))
    assert done.chunks == 0


def test_the_vace_method_refuses_a_view_without_depth(rig, done):
    world = rig.add("PermaVidStart", image=rig.add("LoadImage", image="example.png"), width=32)
    with pytest.raises(Failed, match="depth of the current view"):
        rig.value(rig.move(world, rig.wan(rig.stock()), "forward 1"))
    assert done.chunks == 0


def test_the_vace_method_turns_without_depth(rig):
    world = rig.add("PermaVidStart", image=rig.add("LoadImage", image="example.png"), width=32)
    assert len(rig.value(rig.script(world, rig.wan(rig.stock()), "turn left 9, tilt up 9", chunk_frames=5))) == 9
