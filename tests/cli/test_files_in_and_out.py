"""Other programs' files through the command, and delivery."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.depth_files import room, write_depth_files
from support.worlds import filmed

from permavid import CameraPath, World
from permavid.camera.formats.nerfstudio import write_transforms
from permavid.media.images import write_image
from permavid.media.video import count_frames, frame_rate, read_frames


def test_every_command_that_takes_depth_takes_its_kind(here, permavid, refusal):
    image, metres = room()
    write_image("room.png", image)
    write_depth_files(here, metres)
    start = ("room.png", "--depth", "tum.png", "--depth-kind", 5000, "--size", "160x120")
    permavid("start", *start, "--out", "a")
    permavid("generate", *start, "--script", "hold for 2 frames", "--generator", "preview", "--out", "b")
    for name in "ab":
        assert np.median(World.load(name).memory.depth(0)) == pytest.approx(np.median(metres), rel=0.01)
    assert "--depth-kind" in refusal("start", "room.png", "--depth", "raw.png", "--out", "c") and not Path("c").exists()
    write_image("dark.png", image // 2)
    edit = ("edit", "a", "--image", "dark.png", "--scope", "global", "--depth", "raw.png")
    assert "--depth-kind" in refusal(*edit)
    assert not permavid(*edit, "--depth-kind", "inverse")["geometry"]


def test_photos_pair_with_poses_by_name_and_inverse_depth_takes_their_scale(here, permavid):
    truth = filmed("strafe right 0.6 and turn left 10 for 7 frames", size=(192, 128))
    for frame in range(7):
        write_image(f"set/rgb/{frame}.png", truth.frame(frame))
        write_image(f"set/depth/{frame}.png", np.rint(3e4 / truth.memory.depth(frame)).astype(np.uint16))
    posed = [6, 0, 2, 1, 5, 4]
    write_transforms(here / "set/transforms.json", truth.path[posed], [f"rgb/{n}.png" for n in posed], truth.size, "")
    permavid(
        "start", "set", "--depth", "set", "--depth-kind", "inverse", "--camera", "set/transforms.json", "--out", "a"
    )
    world = World.load("a")
    np.testing.assert_allclose(world.path.camera_to_world, truth.path[sorted(posed)].camera_to_world, atol=1e-5)
    assert np.array_equal(world.frame(3), truth.frame(4))
    # The file tells neither scale nor offset, and the poses give back only the scale.
    assert np.median(world.memory.depth(3) / truth.memory.depth(4)) == pytest.approx(1, abs=0.1)


def test_pixel_intrinsics_take_their_size_from_the_footage(here, permavid):
    truth = filmed("turn left 4 for 2 frames")
    for frame in range(2):
        write_image(f"rgb/{frame}.png", truth.frame(frame))
    lens = {"fl_x": 64, "fl_y": 64, "cx": 60, "cy": 43}
    frames = [{"transform_matrix": pose.tolist()} for pose in truth.path.camera_to_world]
    Path("poses.json").write_text(json.dumps(lens | {"frames": frames}))
    permavid("start", "rgb", "--camera", "poses.json", "--depth-model", "none", "--out", "a")
    np.testing.assert_allclose(World.load("a").path.intrinsics[0], (0.5, 0.8, 60 / 128, 43 / 80))


def test_pictures_passes_and_camera_of_a_range_line_up(here, permavid, refusal):
    (world := filmed("turn left 12 for 9 frames")).save("world")
    export = ("export", "world", "--range", "2-5")
    permavid(*export, "--out", "cut.mov", "--format", "prores")
    assert count_frames("cut.mov") == 4 and np.abs(next(read_frames("cut.mov")).astype(int) - world.frame(2)).mean() < 2
    retimed = (*export, "--fps", 24, "--keep-duration", "--out")
    permavid(*retimed, "cut.mp4")
    permavid(*retimed, "cut.chan")
    permavid(*retimed, "passes", "--format", "png", "--passes", "depth", "rgb")
    assert (count_frames("cut.mp4"), frame_rate("cut.mp4"), len(CameraPath.load("cut.chan"))) == (6, 24, 6)
    numbers = [int(line.split()[0]) for line in Path("cut.chan").read_text().splitlines() if line[0] != "#"]
    assert sorted(folder.name for folder in Path("passes").glob("[!.]*")) == ["depth", "rgb"]
    assert np.ptp(np.subtract(sorted(int(file.stem) for file in Path("passes/rgb").iterdir()), numbers)) == 0
    for arguments, cause in [
        (("a.mp4", "--range", "5-9"), "0 to 8"),
        (("a.mp4", "--format", "prores"), ".mov"),
        (("a.mp4", "--keep-duration"), "--fps"),
        (("a.mp4", "--passes", "depth"), "exr-passes, png-passes"),
        (("a.fbx",), "FBX"),
    ]:
        assert cause in refusal("export", "world", "--out", *arguments) and not Path(arguments[0]).exists()


def test_protocol_refuses_a_column_that_it_would_ignore(here, refusal):
    Path("edits.csv").write_text("image,globl\nstart.png,snow\n")
    assert "'globl'" in refusal("protocol", ".", "--edits", "edits.csv", "--out", "out")
