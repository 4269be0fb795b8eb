"""Commands keep what the user has: files, frame rates, takes and older worlds."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest
from support.worlds import fingerprint

from permavid import CameraPath, Preview, World
from permavid.cli import main
from permavid.media.video import count_frames, frame_rate, read_frames, write_video

START = ("start", "start.png", "--depth", "depth.npy", "--out", "world")
MOVE = ("move", "world", "--generator", "preview", "--script")
FORMAT_1 = Path(__file__).parents[1] / "world" / "format-1"


def test_the_frame_rate_stays(here, permavid):
    permavid(*START, "--fps", 24)
    permavid("edit", "world", "--image", "night.png")
    permavid(*MOVE, "left-5-2")
    permavid(*MOVE, "left-5-2", "--out", "branch")
    permavid("undo", "world")
    permavid("export", "world", "--out", "film.mp4")
    assert [frame_rate(file) for file in ("world/video.mp4", "branch/video.mp4", "film.mp4")] == [24] * 3


def test_a_world_of_format_1_goes_on_at_the_rate_of_its_video(here, permavid):
    shutil.copytree(FORMAT_1, "world")
    write_video("world/video.mp4", World.load("world").frames(), 24)
    report = permavid(*MOVE, "left-5-2")
    assert (report["fps"], report["video"], count_frames(report["video"])) == (24, "world/video.mp4", 11)
    assert json.loads(Path("world/world.json").read_text())["version"] == 3
    permavid("undo", "world")
    assert fingerprint(World.load("world")) == fingerprint(World.load(FORMAT_1))
    assert permavid("undo", "world")["edits"][-1]["scope"] == "grade"


@pytest.mark.parametrize("saved_by", ["a command", "format 1"])
def test_a_video_that_the_user_put_there_stays(here, permavid, saved_by):
    permavid(*START) if saved_by == "a command" else shutil.copytree(FORMAT_1, "world")
    write_video("world/video.mp4", [255 - frame for frame in World.load("world").frames()])
    theirs = Path("world/video.mp4").read_bytes()
    for command in ((*MOVE, "left-5-2"), (*MOVE, "left-5-2"), ("undo", "world")):
        report = permavid(*command)
        assert report["video"] == "world/video-2.mp4" and count_frames(report["video"]) == report["frames"]
    assert Path("world/video.mp4").read_bytes() == theirs


def test_a_refused_start_touches_nothing(here, permavid, refusal):
    permavid(*START)
    Path("world/.partial-download.zip").touch()
    assert "already exists" in refusal(*START)
    permavid(*MOVE, "left-5-2")
    assert Path("world/.partial-download.zip").exists()


def test_an_export_replaces_all_of_the_earlier_one_and_nothing_else(here, permavid):
    permavid(*START)
    permavid(*MOVE, "left-9-2")
    permavid("export", "world", "--out", "out", "--format", "frames")
    permavid("export", "world", "--out", "out", "--format", "colmap", "--overwrite")
    for name in ("sparse/0/images.bin", "images/000007.png", "images/mine.png", "notes.txt"):
        Path("out", name).write_text("The user's own, or changed by the user.")
    permavid("export", "world", "--out", "out", "--format", "nerfstudio", "--overwrite")
    left = sorted(file.relative_to("out").as_posix() for file in Path("out").rglob("[!.]*") if file.is_file())
    ours = ["images/000000.png", "points.ply", "transforms.json"]
    assert left == sorted([*ours, "images/000007.png", "images/mine.png", "notes.txt", "sparse/0/images.bin"])


def test_a_read_only_world_can_be_branched(here, permavid, monkeypatch):
    permavid(*START)
    protected, opened = {file.stat().st_ino for file in Path("world").rglob("*")}, Path.open
    before = {file: file.stat().st_mtime_ns for file in (Path("world"), *Path("world").rglob("*"))}

    def guarded(file, mode="r", *args, **how):  # Permissions would not stop root.
        if set(mode) & set("w+a") and file.exists() and file.stat().st_ino in protected:
            raise PermissionError(file)
        return opened(file, mode, *args, **how)

    monkeypatch.setattr(Path, "open", guarded)
    permavid(*MOVE, "left-5-2", "--out", "moved")
    permavid("edit", "world", "--image", "night.png", "--out", "edited")
    permavid("edit", "world", "--image", "night.png", "--dry-run")
    assert before == {file: os.stat(file).st_mtime_ns for file in before}  # noqa: PTH116


def test_vace_refuses_travel_without_depth_before_any_download(here, refusal):
    line = refusal("generate", "start.png", "--depth-model", "none", "--script", "forward 1", "--out", "out")
    assert "needs the depth" in line and not Path("out").exists()


def test_a_take_stays_until_it_is_deleted(here, permavid, refusal):
    permavid(*START)
    permavid(*MOVE, "left-5-2")
    permavid("undo", "world")
    assert "nothing to undo" in refusal("undo", "world")
    assert permavid(*MOVE, "right-9-2")["take"] == 2
    assert "in use" in refusal("takes", "world", "--delete", 2) and "no take 3" in refusal("takes", "world", "--use", 3)
    assert permavid("takes", "world", "--use", 1)["frames"] == 5
    assert [take["take"] for take in permavid("takes", "world", "--delete", 2)["takes"]] == [1]
    assert len(list(Path("world/chunks").glob("*.safetensors"))) == 2


def test_a_damaged_take_does_not_close_the_others(here, permavid, refusal):
    permavid(*START)
    before = set(Path("world/chunks").glob("*.safetensors"))
    permavid(*MOVE, "left-5-2")
    (lost,) = set(Path("world/chunks").glob("*.safetensors")) - before
    permavid("undo", "world")
    permavid(*MOVE, "right-9-2")
    lost.unlink()
    assert permavid(*MOVE, "right-5-2")["frames"] == 13 and "missing" in refusal("takes", "world", "--use", 1)
    permavid("takes", "world", "--delete", 1)


GENERATE = ("generate", "start.png", "--depth", "depth.npy", "--generator", "preview", "--out", "world")


def test_overwriting_replaces_only_permavids_own_video(here, permavid):
    Path("world").mkdir()
    Path("world/video.mp4").write_text("a holiday film")
    for script in ("left-5-2", "right-9-2"):
        report = permavid(*GENERATE, "--script", script, "--overwrite")
        assert report["video"] == "world/video-2.mp4" and count_frames(report["video"]) == report["frames"]
    assert Path("world/video.mp4").read_text() == "a holiday film" and len(permavid("takes", "world")["takes"]) == 1


def test_an_interrupted_overwrite_keeps_its_finished_chunks(here, permavid, monkeypatch):
    permavid(*GENERATE, "--script", "right-5-2")
    command, starts, generate = (
        (*GENERATE, "--script", "left-13-2", "--chunk-frames", "5", "--overwrite"),
        [],
        Preview.generate,
    )

    def interrupted_once(self, request):
        starts.append(len(request.memory))
        if starts == [1, 5, 9]:
            raise KeyboardInterrupt
        return generate(self, request)

    monkeypatch.setattr(Preview, "generate", interrupted_once)
    assert main(command) == 130
    assert permavid(*command)["frames"] == 13 and starts == [1, 5, 9, 9]
    permavid(*command)
    assert starts[4:] == [1, 5, 9]


def test_an_edit_of_a_frame_is_undone_with_its_cut_and_no_change_adds_none(here, permavid):
    permavid(*GENERATE, "--script", "left-5-2")
    assert permavid("edit", "world", "--frame", 0, "--image", "start.png")["scope"] == "none"
    assert len(World.load("world")) == 5
    assert permavid("edit", "world", "--frame", 0, "--image", "patch.png")["frame"] == 0
    assert permavid("undo", "world")["frames"] == len(World.load("world")) == 5


def test_a_damaged_last_chunk_can_be_undone(here, permavid):
    permavid(*START)
    before = set(Path("world/chunks").glob("*.safetensors"))
    permavid(*MOVE, "left-5-2")
    (newest,) = set(Path("world/chunks").glob("*.safetensors")) - before
    newest.write_bytes(newest.read_bytes()[:100])
    assert permavid("undo", "world")["frames"] == 1


def test_a_save_from_python_keeps_the_frame_rate_and_renews_the_video(here):
    shutil.copytree(FORMAT_1, "world")
    write_video("world/video.mp4", World.load("world").frames(), 24)
    World.load("world").save("world")
    (world := World.load("world").move(CameraPath.from_script("left-5-2"), Preview())).save("world")
    assert (world.fps, frame_rate("world/video.mp4"), count_frames("world/video.mp4")) == (24, 24, len(world))
    assert sorted(file.name for file in Path("world").glob("[!.]*")) == ["chunks", "video.mp4", "world.json"]


@pytest.mark.parametrize("option", ["--out", "--script", "--prompt"])
def test_bytes_that_are_not_utf_8_are_refused_in_a_sentence(here, refusal, option):
    assert "UTF-8" in refusal(*GENERATE, "--script", "left-5-2", option, os.fsdecode(b"prompt: caf\xe9"))


@pytest.mark.parametrize("killed", [False, True])
def test_an_export_into_a_scan_deletes_none_of_it(here, permavid, refusal, killed):
    permavid(*START)
    own = [Path("scan", name) for name in ("images/000000.png", "000009.png", "transforms.json", "sparse/0/images.bin")]
    for file in [*own, *[Path("scan/.permavid-export/000000.png")] * killed]:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    assert "already exists" in refusal("export", "world", "--out", "scan", "--format", "frames")
    for _ in range(2):
        permavid("export", "world", "--out", "scan", "--format", "frames", "--overwrite")
    assert all(file.read_text() == "mine" for file in own) and Path("scan/000000.png").exists()


def test_the_frames_before_a_damaged_chunk_can_be_exported(here, permavid, refusal):
    permavid(*START)
    permavid(*MOVE, "left-5-2")
    before = set(Path("world/chunks").glob("*.safetensors"))
    permavid(*MOVE, "left-9-2")
    (last,) = set(Path("world/chunks").glob("*.safetensors")) - before
    last.write_bytes(last.read_bytes()[:100])
    assert "--range 0-4" in refusal("export", "world", "--out", "all.mp4")
    permavid("export", "world", "--out", "some.mp4", "--range", "0-4")
    permavid("export", "world", "--out", "one.png", "--frame", "4")
    assert count_frames("some.mp4") == 5


def test_a_take_can_be_deleted_on_a_full_disk(here, permavid, monkeypatch):
    permavid(*START)
    permavid(*MOVE, "left-5-2")
    permavid("undo", "world")
    permavid(*MOVE, "right-5-2")
    full, write = len(list(Path("world/chunks").glob("*.safetensors"))), Path.write_text

    def write_if_there_is_room(file, *args, **how):
        if len(list(Path("world/chunks").glob("*.safetensors"))) >= full:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(file, *args, **how)

    monkeypatch.setattr(Path, "write_text", write_if_there_is_room)
    assert [take["take"] for take in permavid("takes", "world", "--delete", 1)["takes"]] == [2]


def test_a_cut_that_only_served_an_edit_is_in_no_video_and_shots_export_alone(here, permavid, refusal):
    permavid(*START)
    permavid(*MOVE, "left-5-2")
    permavid("edit", "world", "--image", "patch.png", "--frame", 0, "--depth-model", "none")
    assert count_frames("world/video.mp4") == 5
    permavid(*MOVE, "cut to frame 2, left-9-2")
    permavid("export", "world", "--out", "second.mp4", "--shot", 2, "--size", "100x50")
    assert count_frames("world/video.mp4") == 14 and count_frames("second.mp4") == 9
    assert next(read_frames("second.mp4")).shape == (50, 100, 3)
    assert "shots are 1 to 2" in refusal("export", "world", "--out", "third.mp4", "--shot", 3)
