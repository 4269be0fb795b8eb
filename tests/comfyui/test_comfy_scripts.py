"""Run Script: what it reruns, and its expansion into ComfyUI's own nodes."""

import numpy as np
import pytest
from support.comfy_rig import frames_of
from support.comfy_server import Failed, Refused

from permavid.media.images import write_image

pytestmark = pytest.mark.comfyui

SIX_STEPS = "forward 0.2, turn left 20, edit: make it night, turn right 20, back 0.2, turn right 20"


def editor(rig):
    return rig.add(
        "PermaVidEditor",
        model=rig.stock("qwen_image_edit_2511_fp8mixed.safetensors"),
        clip=rig.add("CLIPLoader", clip_name="qwen_2.5_vl_7b_fp8_scaled.safetensors", type="qwen_image"),
        vae=rig.add("VAELoader", vae_name="qwen_image_vae.safetensors"),
        steps=1,
        cfg=1,
    )


def captioner(rig):
    return rig.add("CLIPLoader", clip_name="qwen3vl_8b_int8_convrot.safetensors")


def test_changing_the_last_of_seven_steps_samples_one_chunk(rig, done):
    run = rig.script(rig.sample(), rig.wan(), f"{SIX_STEPS}, turn left 20", editor=editor(rig), chunk_frames=5)
    first = rig.video(run)
    assert (len(first), done.chunks, done.decodes, done.edits) == (25, 6, 6, 1)
    for number, last in enumerate(["turn left 30", "turn left 30 seed 7", "turn left 30 seed 7, hold"], 7):
        rig.set(run, script=f"{SIX_STEPS}, {last}")
        changed = rig.video(run)
        assert (done.chunks, done.decodes, done.edits) == (number, number, 1)
        assert np.array_equal(changed[:21], first[:21]) and not np.array_equal(changed[21:25], first[21:])


def test_a_rerun_from_the_middle_equals_a_fresh_run(rig, done):
    world, generator, changed = rig.sample(), rig.wan(), "forward 0.2, turn right 30, back 0.2"
    run = rig.script(world, generator, "forward 0.2, turn left 30, back 0.2", chunk_frames=5)
    rig.value(run)
    rig.set(run, script=changed)
    rerun = rig.video(run)
    assert done.decodes == 3 + 2
    assert np.array_equal(rerun, rig.video(rig.script(world, generator, changed, chunk_frames=5)))


@pytest.mark.parametrize("change", [{"seed": 1}, {"match_colour": False}, {"frames": 9}])
def test_other_settings_rerun_every_step(rig, done, change):
    run = rig.script(rig.sample(), rig.wan(), "forward 0.2, back 0.2")
    rig.value(run)
    rig.set(run, **change)
    rig.value(run)
    assert done.decodes == 2 and len(rig.value(run).memory.records) == 2


def test_lists_of_seeds_or_settings_give_separate_videos(rig, server):
    start, numbers = rig.sample(), rig.add("TestNumbers", last=2)
    write_image(server.input / "inverted.png", 255 - rig.value(start).view)
    script = "hold, edit: inverted.png, hold"
    for generator, seed in [(rig.wan(), numbers), (rig.wan(steps=numbers), 0)]:
        one, other = map(
            frames_of, rig.values(rig.script(start, generator, script, seed=seed, captioner=captioner(rig)))
        )
        assert len(one) == len(other) == 9 and not np.array_equal(one[:4], other[:4])


def test_a_plain_chain_reruns_only_from_the_changed_node(rig, done):
    generator = rig.wan()
    world = rig.move(rig.sample(), generator)
    inverted = rig.add("ImageInvert", image=rig.add("PermaVidView", world=world))
    last = rig.move(rig.add("PermaVidEdit", world=world, image=inverted, prompt="inverted"), generator)
    assert [edit.scope for edit in rig.value(last).edits] == ["global"]
    rig.set(last, seed=1)
    assert len(rig.value(last)) == 9
    assert (done.chunks, done.decodes) == (3, 3)


def test_edit_prompts_expand_into_stock_nodes_that_fit_the_servers_schemas(rig, server, done):
    script = "turn left 5, edit: add a box seed=3, turn right 5, edit: make it night, hold"
    helpers = {"editor": editor(rig), "captioner": captioner(rig)}
    world = rig.value(rig.script(rig.sample(256, 144), rig.preview(), script, **helpers))
    assert [(edit.frame, edit.scope) for edit in world.edits] == [(4, "local"), (8, "global")]
    assert world.edits[0].mask[99, 112] and world.frame(4)[99, 112, 0] > 200 > world.frame(4)[99, 112, 1]
    assert world.prompt.startswith("A picture of brightness") and done.edits == 2
    expanded = server.stats["expanded"]
    assert {"TextEncodeQwenImageEditPlus", "KSampler", "TextGenerate"} <= expanded.keys()
    for kind, inputs in expanded.items():
        schema = server.schemas[kind]["input"]
        specs = schema["required"] | schema.get("optional", {})
        assert schema["required"].keys() <= inputs.keys() <= specs.keys(), kind
        for name, value in inputs.items():
            assert value is None or isinstance(value, list) or fits(value, *specs[name]), (kind, name)


def fits(value, kind, options=None):
    options = options or {}
    if choices := kind if isinstance(kind, list) else options.get("options"):
        return value in [choice["key"] if isinstance(choice, dict) else choice for choice in choices]
    return isinstance(value, str) if kind == "STRING" else options["min"] <= value <= options["max"]


def test_a_ready_image_and_mask_come_from_the_input_folder_and_a_new_file_reruns(rig, server):
    start = rig.sample(96, 64)
    picture, mask = rig.value(start).view.copy(), np.zeros((64, 96), np.uint8)
    mask[30:45, 40:60] = 255
    write_image(server.input / "région 1.png", mask)
    step = 'edit: image="déjà vu.png" mask="région 1.png" caption="a box"'
    run = rig.script(start, rig.preview(), f"{step}, hold", captioner=captioner(rig))
    for colour in [(255, 0, 0), (0, 0, 255)]:
        picture[mask > 0] = colour
        write_image(server.input / "déjà vu.png", picture)
        world = rig.value(run)
        assert (world.edits[0].scope, world.prompt, tuple(world.view[37, 50])) == ("local", "a box", colour)
    rig.set(run, script='edit: image="déjà vu.png", hold')
    assert rig.value(run).prompt.startswith("A picture of brightness")


def test_progress_and_pictures_show_on_the_script_node(rig):
    run = rig.script(rig.sample(), rig.wan(steps=2), "forward 0.2, edit: night, back 0.2", editor=editor(rig))
    rig.add("TestProbe", value=run)
    told = rig.run()
    assert [text for node, text in told.texts if node == run.id][-1] == "Frame 9 of 9" and told.previews >= 2
    shares = [event["value"] / event["max"] for event in told.of("progress") if event["max"] > 2]
    assert shares == sorted(shares) and 0 < shares[0] < 0.5 and shares[-1] == 1


def test_each_sampler_step_shows_a_picture_when_previews_are_on(rig, server):
    rig.add("TestSink", value=rig.move(rig.sample(), rig.wan(steps=3)))
    assert server.run(rig, preview_method="latent2rgb").previews == 3 + 1


def test_a_script_equals_the_same_moves_as_nodes(rig):
    world, generator = rig.sample(), rig.wan()
    chain = rig.move(rig.move(world, generator, "w-5-0.05"), generator, "left-5-3")
    by_script, by_nodes = map(
        frames_of, rig.values(rig.script(world, generator, "w-5-0.05, left-5-3", chunk_frames=5), chain)
    )
    assert np.array_equal(by_script, by_nodes)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("forward 1, forwrd 1", "Did you mean 'forward'"),
        ("w-999999999", "100,000"),
        ("", "empty"),
        ("forward 1, edit: missing.png", "no file 'missing.png'"),
        ("forward 1, edit: image=../server.log", "no file '../server.log'"),
    ],
)
def test_a_mistake_in_a_script_is_refused_when_it_is_queued(rig, script, message):
    with pytest.raises(Refused, match=message):
        rig.value(rig.script(rig.sample(), rig.wan(), script))


def test_a_camera_script_refuses_an_edit_when_it_is_queued(rig):
    with pytest.raises(Refused, match="Give this script to Run Script"):
        rig.value(rig.path("forward 1, edit: night"))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("edit: night", "needs an image editor"),
        ("go back to frame 500", "frame 500"),
        ("edit: cut.png", "can't be read as an image"),
        ("forwrd 1", "unknown move"),
    ],
)
def test_a_late_step_that_cannot_run_stops_a_wired_script_before_any_sampling(rig, server, done, step, message):
    (server.input / "cut.png").write_bytes((server.input / "example.png").read_bytes()[:2000])
    text = rig.add("PrimitiveString", value=f"forward 1, {step}")
    with pytest.raises(Failed, match=message):
        rig.value(rig.script(rig.sample(), rig.wan(), text))
    assert done.chunks == 0
