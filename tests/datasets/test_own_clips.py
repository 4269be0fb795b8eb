"""Datasets from users' clips and worlds, and tables that name a sensor's depth."""

import json
import shutil

import cv2
import numpy as np
import pytest

from permavid import CameraPath, Preview, World
from permavid.cli import main
from permavid.errors import InputError
from permavid.generation.captions import QwenCaptioner
from permavid.media.video import write_video
from permavid.scenes import make_scene
from permavid.scenes.generator import SceneGenerator
from permavid.train.clips import find_clips
from permavid.train.synthesis.footage import LEAST_FRAMES, find_recordings, import_footage, unbroken_shots
from permavid.train.synthesis.recording import square_lens
from permavid.train.synthesis.settings import DatasetSettings

SCENE, SIZE = make_scene(3, "room"), (128, 96)


@pytest.fixture(scope="module")
def filmed():
    poses = CameraPath.from_script("turn left 30 and forward 0.5", frames=26).starting_at(SCENE.start).camera_to_world
    path = CameraPath(poses, square_lens(SIZE))
    return path, *SCENE.render(path, SIZE)


def write_depth(folder, depths, units=1000):
    folder.mkdir(parents=True)
    for number, depth in enumerate(depths):
        cv2.imwrite(str(folder / f"{number}.png"), (depth * units * (depth < 13)).round().astype(np.uint16))


def dataset(source, out, *options):
    return main(["dataset", "--from", str(source), "--out", str(out), "--depth-model", "none", *map(str, options)])


def motion(path):
    return np.linalg.solve(path.camera_to_world[0], path.camera_to_world[-1])


def test_a_folder_of_clips_becomes_posed_cropped_and_captioned(filmed, tmp_path, capsys, caplog):
    (path, images, depths), clips, out = filmed, tmp_path / "my clips", tmp_path / "data"
    write_video(clips / "Walk é.MP4", np.repeat(images, 2, axis=0), fps=30, crf=8)
    write_depth(clips / "walk é_depth", np.repeat(depths, 2, axis=0), units=5000)
    (clips / "Walk é.txt").write_bytes("=A room,\r\nat noon".encode("utf-8-sig"))
    (clips / "broken.mov").write_bytes(b"no video")
    options = ["--size", "64x32", "--depth-kind", 5000, "--json"]
    assert dataset(clips, out, *options) == 0
    report, (clip,) = json.loads(capsys.readouterr().out), find_clips(out).clips
    assert (report["recorded"], report["left_out"]) == (1, 1) and "broken.mov" in caplog.text
    assert (len(clip), clip.size, clip.caption) == (26, (64, 32), "=A room, at noon")
    assert "'=A room" in (out / "metadata.csv").read_text(encoding="utf-8")
    np.testing.assert_allclose(motion(clip.path), motion(path), atol=0.04)
    np.testing.assert_allclose(clip.path.intrinsics[0], path.intrinsics[0] * (1, 1.5, 1, 1), rtol=0.05)
    assert np.median(np.abs(clip.depths([9])[0] / depths[9, 16:80:2, ::2] - 1)) < 0.03

    (clips / "Walk é.MP4").rename(clips / "walk é.mp4")
    assert dataset(clips, out, *options) == 0 and json.loads(capsys.readouterr().out)["recorded"] == 0
    assert dataset(clips, out, "--size", "64x32") == 1 and "depth_kind '5000'" in capsys.readouterr().err


def test_a_depth_model_and_a_captioner_fill_in_for_a_plain_clip(filmed, tmp_path):
    class Known:
        metric = True

        def predict(self, frames):
            return filmed[2][: len(frames)]

    write_video(tmp_path / "clip.mp4", filmed[1], crf=8)
    recordings = find_recordings(tmp_path / "clip.mp4")
    import_footage(tmp_path / "data", DatasetSettings(), recordings, Known, lambda image: "described")
    (clip,) = find_clips(tmp_path / "data").clips
    assert (clip.caption, clip.size) == ("described", (128, 74))
    np.testing.assert_allclose(motion(clip.path), motion(filmed[0]), atol=0.04)


def test_the_caption_model_runs_on_the_device_that_was_named(filmed, tmp_path, monkeypatch):
    World.from_footage(filmed[1], filmed[2], filmed[0]).save(tmp_path / "world")
    (tmp_path / "config.json").write_text('{"vision_config": {}}')
    monkeypatch.setattr(QwenCaptioner, "__call__", lambda self, image: f"made on {self.device}")
    assert dataset(tmp_path / "world", tmp_path / "data", "--caption-model", tmp_path, "--device", "cpu") == 0
    assert find_clips(tmp_path / "data").clips[0].caption == "made on cpu"


def test_a_crop_of_odd_width_keeps_its_pixels_and_its_lens(filmed, tmp_path):
    path, images, depths = filmed
    World.from_footage(images, depths, path).save(tmp_path / "world")
    assert dataset(tmp_path / "world", tmp_path / "data", "--size", "480x832") == 0
    (clip,) = find_clips(tmp_path / "data").clips
    assert clip.size == (55, 96) and np.abs(clip.frames([9])[0].astype(int) - images[9, :, 36:91]).mean() < 3
    np.testing.assert_allclose(clip.depths([9])[0], depths[9, :, 36:91], rtol=2e-3)
    np.testing.assert_allclose(clip.path.intrinsics[0] * (55, 96, 55, 96), (64, 64, 64 - 36, 48))


def test_a_world_is_cut_at_its_edits_and_keeps_what_moves(tmp_path):
    scene, turn = make_scene(3, "room", "simple"), CameraPath.from_script("left-27-1")
    (image,), (depth,) = scene.render(scene.start, (64, 32))
    moving = np.pad(np.ones((8, 8), bool), ((12, 12), (28, 28)))
    world = World.from_image(image, depth, "by day", moving=moving).move(turn, SceneGenerator(scene))
    world = world.edit(world.view // 2, scope="global", prompt="by night").move(turn, SceneGenerator(scene))
    world = world.move(turn, Preview())
    assert unbroken_shots(world) == [range(26), range(26, 53)]
    world.save(tmp_path / "worlds" / "one")
    assert dataset(tmp_path / "worlds", tmp_path / "data", "--preset", "miniature") == 0
    day, night = find_clips(tmp_path / "data").clips
    assert (day.caption, night.caption) == ("by day", "by night")
    assert np.array_equal(night.frames([5])[0], world.frame(31))
    assert np.array_equal(day.moving([0], (64, 32))[0], world.moving(0)) and world.moving(0).any()


def test_a_panoramas_tiles_are_no_clip():
    image = np.random.default_rng(0).integers(0, 256, (256, 512, 3), np.uint8)
    tiles = World.from_image(image, np.full((256, 512), 3.0), projection="panorama", size=(64, 32))
    assert len(tiles) >= LEAST_FRAMES and unbroken_shots(tiles) == []
    world = tiles.move(CameraPath.from_script("left-27-1"), SceneGenerator(make_scene(3, "room", "simple")))
    assert unbroken_shots(world) == [range(len(tiles) - 1, len(world))]


def test_no_clip_runs_across_a_cut():
    """A replay leaves out the cut's preview frame, so that one shot's frames follow the other's directly."""
    scene = make_scene(3, "room", "simple")
    (image,), (depth,) = scene.render(scene.start, (64, 32))
    path = CameraPath.from_script("left-29-1, cut to orbit left 20, right-29-1")
    world = World.from_image(image, depth).move(path, SceneGenerator(scene))
    assert unbroken_shots(world) == [range(29), range(30, 58)]
    assert unbroken_shots(world.replay(None)) == [range(29), range(29, 57)]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("video.mp4 depth/0.png depth/1.png", {"video.mp4": "depth"}),
        ("a.mp4 b.mp4 depth/0.png depth/1.png", {"a.mp4": None, "b.mp4": None}),
        ("a.mp4 b.mov depth/a/0.png b.depth.mkv ._a.mp4", {"a.mp4": "depth/a", "b.mov": "b.depth.mkv"}),
        ("x/color/0.jpg x/color/1.jpg x/depth/0.png y/c.mp4 y/c.jpg y/d.jpg", {"x/color": "x/depth", "y/c.mp4": None}),
    ],
)
def test_depth_is_paired_with_its_own_clip(tmp_path, files, expected):
    for name in files.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = {one.path: one.depth for one in find_recordings(tmp_path)}
    assert found == {tmp_path / clip: depth and tmp_path / depth for clip, depth in expected.items()}


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (0, [], "holds no video"),
        (5, [], "It gives 5 frames"),
        (26, [], "no depth beside it"),
        (26, ["--scenes", "room"], "goes with --clips"),
        (26, ["--fov", "200"], "1 to 170"),
    ],
)
def test_bad_input_is_refused(filmed, tmp_path, capsys, frames, options, message):
    (tmp_path / "clips").mkdir()
    if frames:
        write_video(tmp_path / "clips" / "a.mp4", filmed[1][:frames])
    assert dataset(tmp_path / "clips", tmp_path / "data", *options) == 1 and message in capsys.readouterr().err


def table_of(folder, filmed, depth):
    write_video(folder / "rgb.mp4", filmed[1])
    filmed[0].save(folder / "poses.txt")
    (folder / "clips.csv").write_text(f"video,poses,depth,prompt\nrgb.mp4,poses.txt,{depth},a room\n")


@pytest.mark.parametrize(("units", "kind"), [(1000, "auto"), (5000, "5000")])
def test_a_tables_sensor_depth_is_read_as_metres_and_shown_with_near_white(filmed, tmp_path, units, kind):
    write_depth(tmp_path / "depth", filmed[2], units)
    table_of(tmp_path, filmed, "depth")
    (clip,), truth = find_clips(tmp_path, kind).clips, filmed[2][20]
    (picture,), known = clip.depth_pictures([20]), truth < 13
    np.testing.assert_allclose(clip.depths([20])[0][known], truth[known], atol=1e-3)
    assert np.corrcoef(picture[..., 0][known], 1 / truth[known])[0, 1] > 0.999 and picture.max() > 128


def test_depth_whose_meaning_is_unclear_names_the_option(filmed, tmp_path):
    depths = filmed[2].clip(max=12)
    np.save(tmp_path / "maps.npy", (depths - depths.min()) / np.ptp(depths))
    table_of(tmp_path, filmed, "maps.npy")
    with pytest.raises(InputError, match="--depth-kind"):
        find_clips(tmp_path)
    (clip,) = find_clips(tmp_path, "relative").clips
    assert clip.depths([0]) is None
    assert np.corrcoef(clip.depth_pictures([0])[0, ..., 0].ravel(), 1 / depths[0].ravel())[0, 1] > 0.95


def test_ue_mem_can_be_read_as_the_released_weights_were_trained(tmp_path, golden):
    write_video(tmp_path / "rgb.mp4", np.zeros((10, 16, 32, 3), np.uint8))
    shutil.copy(golden / "ue_pose.json", tmp_path / "pose.json")
    (tmp_path / "clips.csv").write_text("video,poses,prompt\nrgb.mp4,pose.json,a town\n")
    true, mirrored = (find_clips(tmp_path, mirror_vertical=flag).clips[0].path for flag in (False, True))
    theirs = np.load(golden / "ue_w2c.npy")
    assert np.allclose(mirrored.world_to_camera[:, :3], theirs, atol=1e-4)
    assert not np.allclose(true.world_to_camera[:, :3], theirs, atol=1e-2)
