"""Editing an earlier frame and replaying the shot, from the command line."""

import numpy as np
from support.worlds import box, filmed, is_magenta, painted

from permavid import Preview, World
from permavid.cli import main, models
from permavid.generation.diffusers_wan import machine
from permavid.media.images import read_image, write_image
from permavid.media.video import count_frames, write_video


def test_an_edit_of_an_exported_frame_is_in_the_whole_replay(here, permavid, refusal):
    shot = filmed("turn left 12 for 9 frames, turn left 100 for 9 frames")
    shot.save("shot")
    permavid("export", "shot", "--frame", 4, "--out", "four.png")
    assert np.array_equal(read_image("four.png"), shot.frame(4))
    write_image("four.png", painted(shot.rewind(5), box(shot)))
    assert "0 to 16" in refusal("edit", "shot", "--frame", 40, "--image", "four.png")
    for _ in range(2):  # The same edit again is no new one.
        assert permavid("edit", "shot", "--frame", 4, "--image", "four.png")["scope"] == "local"
        assert len(World.load("shot")) == 18
    assert "another folder" in refusal("replay", "shot", "--out", "shot", "--generator", "preview")
    permavid("replay", "shot", "--out", "again", "--generator", "preview")
    again = World.load("again")
    assert len(again) == count_frames("again/video.mp4") == 17
    assert all(is_magenta(again.frame(number)).mean() > 0.015 for number in range(9))
    assert np.array_equal(again.view, shot.view)
    assert "exists" in refusal("replay", "shot", "--out", "again", "--generator", "preview")


def test_a_thing_is_removed_and_the_clip_refilmed_and_no_model_is_loaded_for_it(here, permavid, monkeypatch, capsys):
    filmed("left-9-3").save("shot")
    masks = np.zeros((9, 80, 128), np.uint8)
    masks[3:6, 30:40, 60:70] = 255
    write_video("masks.mp4", [np.dstack([mask] * 3) for mask in masks])
    removal = permavid("remove", "shot", "--mask", "masks.mp4")
    assert removal["changed_frames"] == [3, 4, 5] and removal["real_fill_is_sampled"]
    boxed = "remove shot --frame 4 --box 60 30 70 40 --segmenter none --out other"
    assert main(boxed.split()) == 0
    assert "In a few sampled frames" in capsys.readouterr().out
    monkeypatch.setattr(machine, "check_machine", lambda *arguments: checked.append(arguments))
    monkeypatch.setattr(models, "load_generator", lambda options: loaded.append(options) or Preview())
    loaded, checked = [], []
    assert permavid("replay", "shot", "--out", "clean")["real_fill"] == 1 and not loaded
    assert not checked, "a machine without a GPU must not be refused a replay that needs no model"
    permavid("export", "shot", "--out", "camera.txt")
    assert permavid("replay", "shot", "--out", "same", "--camera", "camera.txt")["frames"] == 9
    np.testing.assert_allclose(
        World.load("same").path.camera_to_world, World.load("shot").path.camera_to_world, atol=1e-6
    )
    assert permavid("replay", "shot", "--out", "tall", "--size", "64x96", "--stabilise")["size"] == [64, 96] and loaded
    assert len(checked) == 1
