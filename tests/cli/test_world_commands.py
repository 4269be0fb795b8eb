import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from support.depth_weights import write_tiny_depth_model
from support.tiny_models import GOLDEN_CHECKPOINT, write_base
from support.worlds import ROOM, box, fingerprint, is_magenta, night, painted, script

from permavid import CameraPath, World
from permavid.cli import main, models
from permavid.media.images import read_image, write_image
from permavid.media.video import count_frames, read_frames

PREVIEW = ("generate", "start.png", "--depth", "depth.npy", "--generator", "preview", "--out", "out")


def test_the_demo_looks_away_and_comes_back(tmp_path, permavid):
    report = permavid("demo", "--out", tmp_path)
    assert count_frames(report["video"]) == report["frames"] >= 200
    assert count_frames(report["demo"]) > report["frames"]
    assert [edit["scope"] for edit in report["edits"]] == ["local", "grade", "global"]
    world = World.load(tmp_path)
    bench, dusk, _ = world.edits
    by_day = World(world.memory.of(world.memory.records[: world.memory.records.index(dusk)], world.size))
    seen = by_day.render(by_day.path[[-1, bench.frame]]).rgb[-1]
    assert np.abs(seen.astype(int) - world.frame(bench.frame))[bench.mask].mean() < 2


@pytest.mark.parametrize("generator", ["preview", "permavid"])
def test_a_real_frame_with_both_kinds_of_edit(real_data, here, permavid, generator):
    lounge = real_data / "rgbd" / "lounge"
    start = (lounge / "color" / "0050.jpg", "--depth", lounge / "depth" / "0050.png", "--size", "64x48")
    permavid("start", *start, "--out", "first")
    first = World.load("first")
    write_image("patch.png", painted(first, box(first)))
    write_image("night.png", night(first))
    Path("story.txt").write_text(
        "edit: patch.png mask=mask.png\nleft-5-4\nright-5-4\nedit: night.png\nleft-5-4\n", encoding="utf-8"
    )
    options = ()
    if generator == "permavid":
        options = ("--base-model", write_base(here / "base"), "--checkpoint", GOLDEN_CHECKPOINT, "--steps", 1)
        options += ("--depth-model", write_tiny_depth_model(here / "depth.pth"))
    report = permavid("generate", *start, "--script", "story.txt", "--generator", generator, *options, "--out", "out")
    assert [edit["scope"] for edit in report["edits"]] == ["local", "global"]
    assert count_frames("out/video.mp4") == report["frames"] == 13
    index = World.load("out").memory.index
    assert np.array_equal(index.depth_valid, index.original) and index.original.all() == (generator != "preview")


def test_step_by_step_gives_what_one_script_gives(here, permavid):
    permavid(*PREVIEW, "--script", "edit: patch.png mask=mask.png, left-6-4, right-6-4", "--chunk-frames", 9)
    permavid("start", "start.png", "--depth", "depth.npy", "--out", "steps")
    assert permavid("edit", "steps", "--image", "patch.png", "--mask", "mask.png")["scope"] == "local"
    for move in ("left-6-4", "right-6-4"):
        permavid("move", "steps", "--script", move, "--generator", "preview")
    assert fingerprint(World.load("steps")) == fingerprint(World.load("out"))
    assert is_magenta(list(read_frames("steps/video.mp4"))[-1]).sum() > 30


def test_a_dry_run_shows_the_decision_and_changes_nothing(here, permavid):
    permavid("start", "start.png", "--depth", "depth.npy", "--out", "world")
    assert (
        permavid("edit", "world", "--image", "patch.png", "--dry-run", "--save-mask", "found.png")["scope"] == "local"
    )
    assert read_image("found.png")[read_image("mask.png") > 0].all()
    assert not World.load("world").edits


def test_footage_a_camera_file_and_every_export(here, permavid):
    path = script("left-7-8").starting_at(ROOM.start).fitted(64 / 48)
    path.save("poses.txt")
    Path("depths").mkdir()
    for number, (image, depth) in enumerate(zip(*ROOM.render(path, (64, 48)), strict=True), 7):
        write_image(f"clip/{number}.png", image)
        np.save(f"depths/{number}.npy", depth)
    permavid("start", "clip", "--camera", "poses.txt", "--depth", "depths", "--out", "world")
    path[::-1].save("back.txt")
    assert permavid("move", "world", "--camera", "back.txt", "--generator", "preview", "--out", "on")["frames"] == 13
    assert len(World.load("world")) == 7

    for name in ("film.mp4", "view.png", "all.txt", "points.ply"):
        permavid("export", "on", "--out", name)
    for kind in ("frames", "nerfstudio", "colmap"):
        permavid("export", "on", "--out", kind, "--format", kind)
    assert count_frames("film.mp4") == count_frames("frames") == len(CameraPath.load("all.txt")) == 13
    assert np.abs(read_image("view.png").astype(int) - read_image("clip/7.png")).mean() < 1
    report = permavid("inspect", "world", "--script", "right-7-8")
    assert report["references"] and read_image(report["map"]).any() and read_image(report["sheet"]).any()


@pytest.mark.parametrize(
    "change, message",
    [
        ({"image": "cut.png"}, "cut.png"),
        ({"--depth": "nan.npy"}, "depth"),
        ({"--script": "w-5-0.1, wiggle-5-1"}, "wiggle"),
        ({"--script": "w-999999999"}, "100,000"),
        ({"--script": "story.txt"}, "story.txt does not exist"),
        ({"--script": "w-5-0.1, edit: lost.png"}, "lost.png"),
        ({"--script": None, "--camera": "singular.npy"}, "[Pp]ose 1"),
        ({"--size": "9000x480"}, "4096"),
        ({"--chunk-frames": "2"}, "at least 5"),
    ],
)
def test_bad_input_is_refused_before_any_model_loads(here, refusal, monkeypatch, change, message):
    monkeypatch.setattr(models, "load_generator", lambda args: pytest.fail("a model was loaded"))
    Path("cut.png").write_bytes(Path("start.png").read_bytes()[:900])
    np.save("nan.npy", np.full((48, 64), np.nan))
    np.save("singular.npy", np.stack([np.eye(4), np.zeros((4, 4))]))
    options = {"image": "start.png", "--depth": "depth.npy", "--script": "w-5-0.1", "--out": "out"} | change
    arguments = [word for name, value in options.items() if value for word in (name, value) if word != "image"]
    assert re.search(message, refusal("generate", *arguments))
    assert not Path("out").exists()


def test_nothing_is_overwritten_unasked(here, permavid, refusal):
    Path("out").mkdir()
    Path("out/video.mp4").write_text("a holiday film")
    permavid("start", "start.png", "--depth", "depth.npy", "--out", "world")
    for command in [
        (*PREVIEW, "--script", "w-5-0.1"),
        ("start", "start.png", "--depth", "depth.npy", "--out", "out"),
        ("move", "world", "--script", "w-5-0.1", "--generator", "preview", "--out", "out"),
        ("edit", "world", "--image", "night.png", "--out", "out"),
        ("export", "world", "--out", "out/video.mp4"),
        ("demo", "--out", "out"),
    ]:
        assert "already exists" in refusal(*command)
    assert Path("out/video.mp4").read_text() == "a holiday film"


def test_help_and_a_preview_load_no_model_library(here):
    loaded = "'diffusers' in sys.modules or 'transformers' in sys.modules"
    code = f"import sys, permavid.cli; sys.exit(permavid.cli.main(sys.argv[1:]) or {loaded})"
    assert subprocess.run([sys.executable, "-c", code, *PREVIEW, "--script", "w-5-0.1"]).returncode == 0
    code = "import sys, permavid.cli; permavid.cli._parser().format_help(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_version_is_told(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out.strip() == version("permavid")
