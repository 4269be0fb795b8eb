"""Cameras from and for other programs, through the nodes."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import camera_files

from permavid import CameraPath

pytestmark = pytest.mark.comfyui
BLENDERS = Path(__file__).parents[1] / "camera" / "blender" / "zoom.glb"


def test_blenders_camera_is_followed_and_saved_where_it_was(rig, server):
    shutil.copy(BLENDERS, server.input / "from blender.glb")
    path = rig.add("PermaVidLoadCamera", file="from blender.glb", space="world")
    move = rig.move(rig.sample(), rig.preview())
    rig.set(move, path=path[0])
    filmed = rig.add("PermaVidView", world=move)[3]
    rig.add("PermaVidSaveCamera", path=filmed, world=move, name="to blender", format="glb", points=True)
    rig.run()
    again, wanted = CameraPath.load(server.output / "permavid" / "to blender_00001_.glb"), CameraPath.load(BLENDERS)
    np.testing.assert_allclose(again.camera_to_world, wanted.camera_to_world, atol=1e-5)
    np.testing.assert_allclose(again.intrinsics[:, 1], wanted.intrinsics[:, 1], rtol=1e-5)
    assert again.notes.fps == 24


def test_an_uploaded_folder_is_read_as_the_options_say(rig, server):
    wanted = camera_files.wandering_path()
    (place := server.input / "permavid" / "upload" / "inner").mkdir(parents=True)
    camera_files.kitti(place, CameraPath(wanted.world_to_camera))
    path = rig.add("PermaVidLoadCamera", file="permavid/upload/", direction="w2c")
    np.testing.assert_allclose(rig.value(path), wanted.camera_to_world, atol=1e-6)


def test_a_script_with_no_world_ends_on_its_lens(rig):
    start = rig.add("PermaVidStart", image=rig.add("EmptyImage", width=64, height=48), field_of_view=40)
    move = rig.move(start, rig.preview())
    rig.set(move, path=rig.add("PermaVidCameraScript", script="zoom in, lens 36", frames=3)[0])
    assert rig.value(move).path.intrinsics[-1, 0] == pytest.approx(1)


def test_a_warning_names_the_nodes_widget_and_no_option(rig, server):
    shutil.copy(BLENDERS.with_name("zoom.chan"), server.input / "usual sensor.chan")
    path = rig.add("PermaVidLoadCamera", file="usual sensor.chan")
    rig.add("TestSink", value=path)
    (warning,) = rig.run().outputs[path.id]["permavid_warning"]
    assert "the sensor" in warning and "--" not in warning
