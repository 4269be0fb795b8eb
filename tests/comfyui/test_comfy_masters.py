"""Footage through the nodes: tracked once, and delivered as it came."""

import numpy as np
import pytest
import torch
from support.clips import luma_of, sound_of, write_master
from support.corridor import Corridor

from permavid import CameraPath
from permavid.media.playback import Player
from permavid.media.video import read_frames

pytestmark = pytest.mark.comfyui


@pytest.fixture
def start(rig, server):
    images, depths = Corridor().render(CameraPath.from_script("turn left 10 for 5 frames"), (320, 192))
    write_master(server.input / "master.mov", images, timecode="10:00:00:00")
    np.save(server.input / "master-depth.npy", depths)
    footage, depth = rig.add("LoadVideo", file="master.mov"), rig.add("PermaVidLoadDepth", file="master-depth.npy")
    return rig.add("PermaVidFootage", footage=footage, depth=depth, width=160)


def test_a_clip_comes_back_at_its_own_size_with_its_sound(rig, server, start):
    nodes = rig.add("PermaVidExportShot", world=start), rig.add("PermaVidExportShot", world=start, format="mp4")
    shown = rig.run().outputs
    prores, h264 = (server.output / shown[node.id]["permavid_download"][0][7:] for node in nodes)
    for clip in map(Player, (prores, h264)):
        assert (clip.size, clip.deep, clip.has_sound, clip.timecode) == ((320, 192), True, True, "10:00:00:00")
    assert np.abs(luma_of(prores) - luma_of(server.input / "master.mov")).mean() < 1
    assert np.array_equal(sound_of(prores), sound_of(server.input / "master.mov"))


def test_a_new_prompt_or_mask_does_not_track_again(rig, server, start):
    first = rig.value(start)
    starts = server.log.count("frames will take")
    rig.set(start, prompt="a corridor", moving=rig.add("SolidMask", value=1, width=320, height=192)[0])
    world = rig.value(start)
    assert world.prompt == "a corridor" and world.moving(0).all() and not first.moving(0).all()
    assert server.log.count("frames will take") == starts > 0
    rig.set(start, track_with_mask=True, moving=rig.add("SolidMask", value=0, width=320, height=192)[0])
    rig.value(start)
    assert server.log.count("frames will take") == starts + 1


def test_a_stock_upscale_model_enlarges_what_was_generated(rig, server):
    model = pytest.importorskip("spandrel.architectures.Compact").Compact(num_feat=4, num_conv=1, upscale=2)
    weights = {name: torch.zeros_like(values) for name, values in model.state_dict().items()}
    weights[list(weights)[-1]] += 1  # This model makes everything white.
    (folder := server.base / "models" / "upscale_models").mkdir(exist_ok=True)
    torch.save(weights, folder / "white.pth")
    world = rig.script(rig.sample(), rig.scene[1], "turn right 120 for 5 frames")
    upscale = rig.add("UpscaleModelLoader", model_name="white.pth")
    node = rig.add("PermaVidExportShot", world=world, format="mp4", width=120, upscale_model=upscale)
    *_, last = read_frames(server.output / rig.run().outputs[node.id]["permavid_download"][0][7:])
    assert last.shape == (80, 120, 3) and last.min() > 250
