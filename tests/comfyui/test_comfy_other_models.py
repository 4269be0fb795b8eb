"""Wan 2.2, Uni3C and models that the pack has never heard of, each against ComfyUI's own nodes."""

import numpy as np
import pytest
from support.comfy_rig import difference, frames_of
from support.comfy_server import Failed, Refused
from support.green_model import GREEN, inpaint
from support.sparse_files import memory_capped, write_14b

from permavid.engine.step import chunk_seed

pytestmark = pytest.mark.comfyui

HIGH, LOW = (f"wan2.2_fun_vace_{noise}_noise_14B_fp8_scaled.safetensors" for noise in ("high", "low"))
I2V, UNI3C = "wan2.1_i2v_720p_14B_fp8_scaled.safetensors", "Wan21_Uni3C_controlnet_fp16.safetensors"
MOVE, SIZE = "turn left 20 and forward 0.3 for 9 frames", {"width": 48, "height": 32, "length": 9}
LTX = {"frame_rule": "8n+1", "size_step": 32, "hole_colour": "#66ff00"}


def vae_and_texts(rig, world, negative=""):
    clip = rig.add("CLIPLoader", clip_name="umt5_xxl_fp8_e4m3fn_scaled.safetensors", type="wan")
    texts = {"positive": rig[world.id]["inputs"]["prompt"], "negative": negative}
    encoded = {name: rig.add("CLIPTextEncode", clip=clip, text=text) for name, text in texts.items()}
    return {"vae": rig.add("VAELoader", vae_name="wan_2.1_vae.safetensors"), **encoded}, clip


def moved_as_by_hand(rig, world, generator, samples, vae):
    """Check that Move samples these latents and shows them as VAE Decode does, and return its new frames.

    The two ways round a pixel differently in its last bit, so their latents differ by about 1e-5. The stand-in VAE
    normalises over two channels, and where both are near zero it turns that into whole levels. So the latents are
    compared with each other, and Move's frames with the decoding of its own latents.
    """
    rig.value(rig.add("VAEDecode", samples=samples, vae=vae))
    by_hand = np.load(rig.server.get("/permavid_tests/decoded"))
    frames = rig.video(rig.move(world, generator, MOVE, match_colour=False))[1:]
    np.testing.assert_allclose(np.load(file := rig.server.get("/permavid_tests/decoded")), by_hand, rtol=0, atol=1e-4)
    pictures = rig.value(rig.add("VAEDecode", samples=rig.add("TestLatent", file=file), vae=vae))
    assert np.abs(frames - pictures[1:] * 255).max() < 0.6
    return frames


def test_two_experts_equal_the_stock_nodes_and_two_samplers(rig, server):
    world = rig.sample()
    wires, _ = vae_and_texts(rig, world, "blur")
    lora = "wan2.2_t2v_lightx2v_4steps_lora_v1.1_low_noise.safetensors"
    high, low = rig.stock(HIGH), rig.add("LoraLoaderModelOnly", model=rig.stock(LOW), lora_name=lora)
    generator = rig.wan(high, low_noise_model=low, steps=4, cfg=2, negative_prompt="blur")
    warp = rig.add("PermaVidWarp", world=world, path=rig.path(MOVE))
    chunk = rig.add("WanVaceToVideo", **wires, **SIZE, control_video=warp[0], control_masks=warp[1])
    samples, shared = (
        chunk[2],
        {"positive": chunk[0], "negative": chunk[1], "steps": 4, "cfg": 2, "scheduler": "simple"},
    )
    first = {"end_at_step": 3, "return_with_leftover_noise": "enable", "noise_seed": chunk_seed(0, 0)}
    for model, part in ((high, first), (low, {"start_at_step": 3, "add_noise": "disable"})):
        shifted = rig.add("ModelSamplingSD3", model=model, shift=12)
        samples = rig.add("KSamplerAdvanced", model=shifted, latent_image=samples, **shared, **part)
    ours = moved_as_by_hand(rig, world, generator, samples, wires["vae"])
    rig.set(generator, low_noise_model=rig.stock(LOW)[0])
    assert difference(rig.video(rig.move(world, generator, MOVE, match_colour=False))[1:], ours) > 0.1


def uni3c(rig, world, model=I2V, **inputs):
    wires, clip = vae_and_texts(rig, world)
    parts = {
        "model": rig.stock(model),
        "model_patch": rig.add("ModelPatchLoader", name=UNI3C),
        "clip_vision": rig.add("CLIPVisionLoader", clip_name="clip_vision_h.safetensors"),
    }
    generator = rig.add("PermaVidUni3CGenerator", **parts, clip=clip, vae=wires["vae"], steps=2, cfg=2, **inputs)
    return generator, parts, wires


def test_uni3c_equals_the_stock_nodes_but_for_its_mask_and_rays(rig):
    world = rig.sample()
    generator, parts, wires = uni3c(rig, world)
    rig.set(parts["model_patch"], name="uni3c_blind_to_mask_and_rays.safetensors")
    warp = rig.add("PermaVidWarp", world=world, path=rig.path(MOVE), sure_only=False)
    view = rig.add("ImageFromBatch", image=warp[2])
    seen = rig.add("CLIPVisionEncode", clip_vision=parts["clip_vision"], image=view, crop="none")
    chunk = rig.add("WanImageToVideo", **wires, **SIZE, start_image=view, clip_vision_output=seen)
    model = rig.add("ModelSamplingSD3", model=parts["model"], shift=5)
    model = rig.add(
        "WanUni3CControlnetApply", model=model, model_patch=parts["model_patch"], vae=wires["vae"], render_video=warp[2]
    )
    settings = {"steps": 2, "cfg": 2, "sampler_name": "uni_pc", "scheduler": "simple", "seed": chunk_seed(0, 0)}
    samples = rig.add("KSampler", model=model, positive=chunk[0], negative=chunk[1], latent_image=chunk[2], **settings)
    ours = moved_as_by_hand(rig, world, generator, samples, wires["vae"])
    render, holes, start = rig.values(warp[2], warp[1], world)
    assert np.array_equal(np.rint(render[0] * 255), start.view)
    assert holes[-1].mean() > 0.1 and (np.rint(render[holes > 0] * 255) == 127).all()
    rig.set(parts["model_patch"], name=UNI3C)
    assert difference(rig.video(rig.move(world, generator, MOVE, match_colour=False))[1:], ours) > 0.1
    rig.set(generator, strength=0)
    assert difference(rig.video(rig.move(world, generator, MOVE, match_colour=False))[1:], ours) > 0.1


def test_uni3c_resumes_a_script_from_the_disk(rig, server, done):
    world = rig.sample()
    run = rig.script(world, uni3c(rig, world)[0], "turn right 30 for 13 frames", chunk_frames=5)
    server.post("/permavid_tests/fault", {"fault": "out of memory", "after": 2})
    with pytest.raises(Failed, match="ran out of memory"):
        rig.value(run)
    assert done.chunks == 2
    by_script = rig.video(run)
    assert len(by_script) == 13 and done.chunks == 3
    generator = rig[run.id]["inputs"]["generator"]
    by_move = rig.video(rig.move(world, generator, "turn right 30 for 13 frames", chunk_frames=5))
    assert np.array_equal(by_move, by_script) and done.chunks == 3


FAULTS = {
    "one of Wan 2.2's two experts": lambda rig, world: rig.wan(rig.add("ModelSamplingSD3", model=rig.stock(HIGH))),
    "low-noise expert, given as the high": lambda rig, world: rig.wan(rig.stock(LOW), low_noise_model=rig.stock(HIGH)),
    "trained with one Wan 2.1 model": lambda rig, world: rig.wan(low_noise_model=rig.stock(LOW)),
    "Uni3C guides Wan 2.1's image-to-video": lambda rig, world: uni3c(rig, world, LOW)[0],
    "Add a depth model": lambda rig, world: uni3c(rig, world)[0],
}


@pytest.mark.parametrize("message", FAULTS)
def test_wrong_models_are_named_before_any_sampling(rig, done, message):
    world = rig.sample()
    with pytest.raises(Failed, match=message):
        rig.value(rig.script(world, FAULTS[message](rig, world), "forward 1, forward 1", chunk_frames=5))
    assert done.chunks == 0


def test_a_generator_with_its_own_rule_runs_a_script_with_edits(rig):
    loaders = {
        "model": rig.stock("qwen_image_edit_2511_fp8mixed.safetensors"),
        "clip": rig.add("CLIPLoader", clip_name="qwen_2.5_vl_7b_fp8_scaled.safetensors", type="qwen_image"),
        "vae": rig.add("VAELoader", vae_name="qwen_image_vae.safetensors"),
    }
    editor = rig.add("PermaVidEditor", **loaders, steps=1, cfg=1)
    script = "turn left 4 for 6 frames, edit: make it night, turn right 4 for 12 frames"
    world = rig.value(rig.script(rig.sample(112, 80), rig.add("TestGreenGenerator"), script, editor=editor))
    assert (len(world), world.size, [edit.frame for edit in world.edits]) == (17, (112, 80), [5])
    assert world.view[..., 0].mean() < world.frame(0)[..., 0].mean() / 2
    assert rig.server.stats["expanded"]["FluxKontextMultiReferenceLatentMethod"]["reference_latents_method"] == (
        "index_timestep_zero"
    )


def painted_in(rig, world, script, **settings):
    """One chunk by a model outside the graph, and Remember's node."""
    path = rig.path(script)
    colour = rig.value(rig.add("PermaVidWarp", world=world, path=path, **LTX, **settings)[2])
    images = rig.batch(inpaint(np.rint(colour * 255).astype(np.uint8)))
    return rig.add("PermaVidRemember", world=world, path=path, images=images, frame_rule="8n+1")


def test_warp_and_remember_are_all_that_a_model_needs(rig):
    start = rig.sample(112, 80)
    view = rig.value(start).view.copy()
    view[30:50, 46:66] = (255, 0, 255)
    edited = rig.add("PermaVidEdit", world=start, image=rig.batch(view[None]), scope="local")
    away = painted_in(rig, edited, "turn left 12 for 14 frames")
    back = painted_in(rig, away, "turn right 12 for 13 frames", overlap=9)
    world = rig.value(back)
    assert (len(world), world.size) == (26, (112, 80))
    assert np.abs(world.view[35:45, 51:61].astype(int) - (255, 0, 255)).mean() < 25
    assert np.abs(frames_of(world).astype(int) - GREEN).max(axis=-1).min() > 30
    rig.set(back, frame_rule="4n+1")
    with pytest.raises(Failed, match="frame 12 of the chunk is the current view, but frame 8"):
        rig.value(back)
    with pytest.raises(Refused, match="colour is written like"):
        rig.value(rig.add("PermaVidWarp", world=start, path=rig.path("hold"), hole_colour="greenish"))


def test_ltxs_own_nodes_take_the_guide_and_give_a_chunk(rig):
    world, path = rig.sample(80, 48), rig.path("turn left 20 for 12 frames")
    wires = dict.fromkeys(("positive", "negative"), rig.add("TestLtxText"))
    wires["vae"] = rig.add("VAELoader", vae_name="ltx_vae.safetensors")
    colour = rig.add("PermaVidWarp", world=world, path=path, **LTX)[2]
    size = rig.add("GetImageSize", image=colour)
    latent = rig.add("EmptyLTXVLatentVideo", width=size[0], height=size[1], length=size[2])
    latent = rig.add(
        "LTXVImgToVideoInplace", vae=wires["vae"], image=rig.add("ImageFromBatch", image=colour), latent=latent
    )
    guided = rig.add("LTXVAddGuide", **wires, latent=latent, image=colour)
    texts = {"positive": guided[0], "negative": guided[1]}
    samples = rig.add("KSampler", model=rig.stock("ltx.safetensors"), **texts, latent_image=guided[2], steps=1, cfg=1)
    images = rig.add("VAEDecode", samples=rig.add("LTXVCropGuides", **texts, latent=samples)[2], vae=wires["vae"])
    remembered = rig.add("PermaVidRemember", world=world, path=path, images=images, frame_rule="8n+1")
    pictures, later = rig.values(images, remembered)
    assert pictures.shape == (17, 64, 96, 3) and (len(later), later.size) == (12, (80, 48))


def test_load_checkpoint_opens_the_14b_files_in_a_fraction_of_their_size(rig, server):
    files = write_14b(server.base / "models" / "diffusion_models")
    server.post("/permavid_tests/pretend", {"ram": 32e9})
    try:
        rig.add("TestSink", value=rig.checkpoint(base_model=files[0].name, checkpoint=files[1].name))
        with memory_capped(6, server.process.pid):
            assert rig.run().of("execution_success")
    finally:
        server.post("/permavid_tests/pretend", {"ram": None})
        server.post("/free", {"free_memory": True})
        for file in files:
            file.unlink()


def test_weights_that_stay_in_their_files_give_the_same_frames(rig, server):
    def video(**changes):
        model = rig.add("LoraLoaderModelOnly", model=rig.checkpoint(**changes), lora_name=lora)
        return rig.video(rig.move(world, rig.wan(model), match_colour=False))

    world, lora = rig.sample(), "Wan21_CausVid_14B_T2V_lora_rank32.safetensors"
    copied = video()
    server.post("/permavid_tests/pretend", {"ram": 1e5})
    try:
        mapped = video(base_model="wan2.1_vace_1.3B_fp16.safetensors")
    finally:
        server.post("/permavid_tests/pretend", {"ram": None})
    assert 0 < difference(mapped, copied) < 0.5
