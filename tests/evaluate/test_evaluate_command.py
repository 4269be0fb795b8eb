import json
import re

import numpy as np
import pytest
from support.posed_clips import OUT, ROOM, SIZE, THERE_AND_BACK, WEIGHTLESS, filmed

from permavid import CameraPath, World
from permavid.cli import main
from permavid.media.images import write_image
from permavid.media.video import write_video
from permavid.scenes import make_scene
from permavid.scenes.edits import local_edit


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the JSON of a command that succeeds, and the message of one that fails. It names no model to download."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        source, *options = line.split()
        code = main(["evaluate", source, "--metrics", *WEIGHTLESS, "--depth-model", "none", "--json", *options, *more])
        out, err = capsys.readouterr()
        return err if code else json.loads(out)

    return run


def save(path, images):
    path.save("poses.txt")
    write_video("video.mp4", images, crf=0)


def test_a_world_a_video_and_a_folder_score_the_same(run):
    path, images, depths = filmed()
    images[21:] += 10
    save(path, images)
    World.from_footage(images, depths, path).save("world")
    for number, image in enumerate(images):
        write_image(f"frames/{number}.png", image)
    results = [run(line)["recall"] for line in ("world", "video.mp4 --camera poses.txt", "frames --camera poses.txt")]
    assert results[0] == results[1] == results[2] and results[0]["psnr"] == pytest.approx(28.13, abs=0.01)
    assert run("world --metrics PSNR,drift")["recall"].keys() == {"psnr", "pairs"}


@pytest.mark.parametrize("reverts", [False, True])
@pytest.mark.parametrize("options", ["--edit 21", "--edit 21:local --mask mask.png"])
def test_a_local_edit_in_another_methods_video(options, reverts, run):
    yaws = np.concatenate([OUT[::-1], THERE_AND_BACK])
    path, old, _ = filmed(yaws)
    edit = local_edit(ROOM, path[21], 1, "add")
    new = filmed(yaws, edit.scene)[1]
    save(path, np.concatenate([old[:21], new[21:42], (old if reverts else new)[42:]]))
    write_image("mask.png", edit.mask(path[21], SIZE)[0])
    result = run(f"video.mp4 --camera poses.txt {options}")
    assert result["edits"] == [{"frame": 21, "scope": "local", "prompt": ""}]
    assert result["reversion"]["rate"] == reverts and result["recall"]["pairs"] == 20


@pytest.mark.parametrize("reverts", [False, True])
def test_parallax_is_not_taken_for_an_edit_made_on_the_move(reverts, run):
    room = make_scene(2, "room")
    path = CameraPath.concatenate([room.view(step / 30, step / 15, 80) for step in (0, 1, 2, 1)]).fitted(1.5)
    old, new = (scene.render(path, (240, 160))[0] for scene in (room, local_edit(room, path[1], 2, "recolour").scene))
    save(path, [old[0], new[1], new[2], (old if reverts else new)[3]])
    assert "1:local or 1:global" in run("video.mp4 --camera poses.txt --edit 1")
    assert run("video.mp4 --camera poses.txt --edit 1:local")["reversion"]["rate"] == reverts


def test_a_global_edit_with_depth_maps(run, tmp_path):
    path, images, depths = filmed()
    images[21:] = filmed(scene=ROOM.relight("dusk"))[1][21:]
    save(path, images)
    (tmp_path / "depth").mkdir()
    for number, depth in enumerate(depths):
        np.save(f"depth/{number}.npy", depth)
    line = "video.mp4 --camera poses.txt --edit 21:global"
    assert run(f"{line} --depth depth")["depth"] == {"psnr": 100, "ssim": pytest.approx(1), "pairs": 20}
    assert "depth maps or a depth model" in run(line)["missing"]["depth.psnr"]


def test_the_report_stands_alone_keeps_text_as_text_and_replaces_nothing(run, tmp_path):
    path, images, _ = filmed()
    images[21:] += 10
    save(path, images)
    line = "video.mp4 --camera poses.txt --edit 35:global --report new/report.html"
    run(line, "--edit-prompt", "<b>dusk</b> {{ 7 * 7 }}")
    page = (tmp_path / "new/report.html").read_text(encoding="utf-8")
    assert "28.13 dB" in page and "&lt;b&gt;dusk&lt;/b&gt; {{ 7 * 7 }}" in page
    assert page.count("<img") == 6 and "<circle" in page
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="(.*?)"', page))
    assert "--overwrite" in run(line) and (tmp_path / "new/report.html").read_text(encoding="utf-8") == page
    assert run(line, "--overwrite")["frames"] == 41


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.mp4", "does not exist"),
        ("video.mp4", "--camera"),
        ("poses.txt --camera poses.txt", "poses.txt"),
        ("video.mp4 --camera short.txt", "3 frames, but there are 2 poses"),
        ("video.mp4 --camera poses.txt --metrics fid", "not fid"),
        ("video.mp4 --camera poses.txt --edit 3", "from 1 to 2"),
        ("video.mp4 --camera poses.txt --edit soon", "'soon'"),
        ("video.mp4 --camera poses.txt --edit 2", "shows no edit"),
        ("video.mp4 --camera poses.txt --edit-prompt dusk", "0 global edits"),
        ("video.mp4 --camera poses.txt --tolerance 0 nan", "Tolerances"),
        ("video.mp4 --camera poses.txt --report video.mp4", ".html"),
        ("video.mp4 --camera poses.txt --report video.mp4/a.html", "not a folder"),
        ("world --edit 1", "Leave out --edit"),
    ],
)
def test_bad_input_gets_one_line(line, message, run):
    path, images, depths = filmed([0, 30, 0])
    save(path, images)
    path[:2].save("short.txt")
    World.from_footage(images, depths, path).save("world")
    error = run(line)
    assert message in error and error.count("\n") == 1
