"""The command line, ComfyUI, Python and the editor run a script alike, and re-roll it alike."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from support.comfy_rig import Rig, frames_of
from support.measures.miniature import MINIATURE, WARP
from support.scripts import MOVES, chunk_lengths
from support.worlds import begin, box, painted

from permavid import Preview, World
from permavid.camera.script import parse_script
from permavid.cli import main
from permavid.engine.chunking import Chunking
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.wan import WanGenerator, make_generator
from permavid.media.images import write_image
from permavid.media.video import read_frames
from permavid.story import tell
from permavid.studio import Context, Course, Draft, outline

pytestmark = pytest.mark.comfyui

FIVE = ["turn left 10", "forward 0.2", "turn right 15", "back 0.2", "go back to start"]
REROLLED = [*FIVE[:2], "turn right 15 seed 7", *FIVE[3:]]


@given(MOVES)
@example(["forward 0.3 for 9 frames", "orbit left 60 for 9 frames"])
@settings(max_examples=12, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
def test_a_script_gives_the_same_poses_and_chunks_everywhere(server, tmp_path, moves):
    text, saved, rig = ", ".join(moves), server.input / "permavid" / "alike", Rig(server)
    if not saved.exists():
        begin(size=(48, 32)).save(saved)
    start = World.load(saved)
    *_, expected = tell(start, text, Preview(), chunk_frames=13)

    options = ["--script", text, "--generator", "preview", "--chunk-frames", "13", "--overwrite", "--json"]
    assert main(["move", str(saved), "--out", str(tmp_path), *options]) == 0
    loaded, generator = rig.add("PermaVidLoadWorld", name="permavid/alike"), rig.preview()
    world = rig.add("PermaVidPrompt", world=loaded, prompt=text)  # A world of its own, with no earlier takes.
    path = rig.path(text, world=world)
    moved = rig.add("PermaVidMove", world=world, generator=generator, path=path, chunk_frames=13)
    poses, *worlds = rig.values(path, moved, rig.script(world, generator, text, chunk_frames=13))
    np.testing.assert_allclose(poses, expected.path.camera_to_world, atol=1e-9)
    for other in (World.load(tmp_path), *worlds):
        np.testing.assert_allclose(other.path.camera_to_world, poses, atol=1e-9)
        assert chunk_lengths(other) == chunk_lengths(expected)
    course = Course.of(Draft(text), Context(world=start, chunking=Chunking(13)))
    assert outline(course)["chunks"] == [*np.cumsum(chunk_lengths(expected))]
    np.testing.assert_allclose(course.path.camera_to_world, poses, atol=1e-9)


@pytest.fixture
def real_start(real_data, tmp_path):
    lounge = real_data / "rgbd" / "lounge"
    given = [lounge / "color" / "0050.jpg", "--depth", lounge / "depth" / "0050.png", "--size", "64x32"]
    assert main(["start", *map(str, given), "--out", str(tmp_path / "start"), "--json"]) == 0
    return given


@pytest.fixture
def sampled(monkeypatch):
    """The frames from which chunks were sampled in this process."""
    frames = []
    for owner in (Preview, WanGenerator):

        def counted(self, request, generate=owner.generate):
            frames.append(len(request.memory) - 1)
            return generate(self, request)

        monkeypatch.setattr(owner, "generate", counted)
    return frames


@pytest.mark.parametrize("model", ["preview", "miniature"])
def test_reroll_undo_and_go_back_on_the_command_line(real_start, tmp_path, sampled, capsys, model):
    def permavid(*arguments):
        capsys.readouterr()
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    chosen = ["--generator", "preview"] if model == "preview" else ["--checkpoint", MINIATURE, "--steps", 2]
    out = tmp_path / "out"
    generate = ["generate", *real_start, *chosen, "--depth-model", "none", "--frames", 9, "--chunk-frames", 9]
    permavid(*generate, "--out", out, "--script", ", ".join(FIVE))
    first, video = frames_of(World.load(out)), (out / "video.mp4").read_bytes()
    assert permavid(*generate, "--out", out, "--script", ", ".join(REROLLED))["take"] == 2
    second = frames_of(World.load(out))
    assert np.array_equal(first[:17], second[:17]) and np.array_equal(first, second) == (model == "preview")
    assert permavid("undo", out)["frames"] == 33
    listed = permavid("takes", out, "--use", 1)
    assert (listed["take"], [take["frames"] for take in listed["takes"]]) == (1, [41, 41])
    assert (out / "video.mp4").read_bytes() == video and sampled == [0, 8, 16, 24, 32, 16, 24, 32]
    permavid("export", out, "--take", 1, 2, "--out", tmp_path / "both", "--format", "frames")
    assert np.array_equal(next(read_frames(tmp_path / "both", [30])), np.hstack([first[30], second[30]]))


@pytest.mark.parametrize("model", ["preview", "miniature"])
def test_reroll_undo_and_go_back_in_python(real_start, tmp_path, sampled, model):
    backbone = model == "miniature" and DiffusersBackbone.load(ModelSources(checkpoint=MINIATURE), steps=2)
    start, generator, takes = World.load(tmp_path / "start"), make_generator(backbone) if backbone else Preview(), []
    for steps in (FIVE, REROLLED, REROLLED[:4], FIVE):
        takes.append([*tell(start, parse_script(", ".join(steps), 9), generator, chunk_frames=9, takes=takes)][-1])
    assert sampled == [0, 8, 16, 24, 32, 16, 24, 32]
    assert takes[2].take == takes[1].undo().take and takes[3].take == takes[0].take


@pytest.mark.parametrize("model", ["preview", "miniature"])
def test_reroll_undo_and_go_back_in_comfyui(real_start, tmp_path, rig, server, done, model):
    shutil.copytree(tmp_path / "start", server.input / "permavid" / model)
    generator = rig.preview()
    if model == "miniature":
        shutil.copy(MINIATURE, server.base / "models" / "diffusion_models" / "takes.safetensors")
        shutil.copy(MINIATURE.with_name("vae.safetensors"), server.base / "models" / "vae" / "takes.safetensors")
        checkpoint = rig.checkpoint(checkpoint="takes.safetensors", base_model="none")
        generator = rig.wan(checkpoint, vae=rig.add("VAELoader", vae_name="takes.safetensors"), clip=None)
    run = rig.script(rig.add("PermaVidLoadWorld", name=f"permavid/{model}"), generator, "", frames=9, chunk_frames=9)
    rig.add("TestProbe", value=run)
    made, videos = [], []
    for steps in (FIVE, REROLLED, REROLLED[:4], FIVE):
        rig.set(run, script=", ".join(steps))
        made.append(sum(node == run.id for node, _ in rig.run().texts))
        videos.append(rig.video(run))
    assert made == [5, 3, 0, 0] and done.chunks == done.decodes == (8 if model == "miniature" else 0)
    assert np.array_equal(videos[3], videos[0]) and np.array_equal(videos[2], videos[1][:33])
    undone, rewound = rig.values(rig.add("PermaVidRewind", world=run), rig.add("PermaVidRewind", world=run, frames=12))
    assert (len(undone), len(rewound)) == (33, 12)


def test_a_real_photo_leaves_is_edited_and_comes_back_alike_in_every_interface(real_start, tmp_path, rig, server):
    start, text = (
        World.load(tmp_path / "start"),
        "edit: patch.png, turn left 70 for 9 frames, go back to start for 9 frames",
    )
    for folder in (tmp_path, server.input):
        write_image(folder / "patch.png", painted(start, box(start, 0.35, 0.3, 0.3)))
    (tmp_path / "story.txt").write_text(text)
    generator = make_generator(DiffusersBackbone.load(ModelSources(checkpoint=WARP), steps=4))
    *_, told = tell(start, text, generator, folder=tmp_path, chunk_frames=9)

    options = ["--script", tmp_path / "story.txt", "--checkpoint", WARP, "--steps", 4, "--chunk-frames", 9]
    assert (
        main([*map(str, ["generate", *real_start, *options, "--depth-model", "none", "--out", tmp_path / "out"])]) == 0
    )
    assert np.array_equal(frames_of(World.load(tmp_path / "out")), frames_of(told))

    shutil.copytree(tmp_path / "start", server.input / "permavid" / "photo")
    shutil.copy(WARP, server.base / "models" / "diffusion_models" / "warp.safetensors")
    shutil.copy(WARP.with_name("vae.safetensors"), server.base / "models" / "vae" / "warp.safetensors")
    model = rig.checkpoint(checkpoint="warp.safetensors", base_model="none")
    wan = rig.wan(model, vae=rig.add("VAELoader", vae_name="warp.safetensors"), clip=None, steps=4)
    hosted = rig.value(rig.script(rig.add("PermaVidLoadWorld", name="permavid/photo"), wan, text, chunk_frames=9))
    np.testing.assert_allclose(hosted.path.camera_to_world, told.path.camera_to_world, atol=1e-9)
    for world in (told, hosted):  # ComfyUI draws other noise, so its frames are alike only where memory decides.
        patch = world.view[box(start, 0.4, 0.35, 0.2)].mean(axis=0)
        assert len(world) == 17 and min(patch[0], patch[2]) > patch[1] + 80
