"""A command pays only for what is new, and still notices damage."""

import os
from pathlib import Path

import numpy as np
import pytest

from permavid import World
from permavid.media.video import frame_rate, read_frames
from permavid.store.segment import Segment
from permavid.world import video_file as film

PREVIEW = ("--generator", "preview")
START = ("generate", "start.png", "--depth", "depth.npy", *PREVIEW)
LAP, MORE = "left-49-0.4, right-49-0.4, left-25-0.4", "right-49-0.4"


def assert_video_shows_world(folder):
    frames, world = list(read_frames(f"{folder}/video.mp4")), World.load(folder)
    errors = [np.abs(one.astype(int) - true).mean() for one, true in zip(frames, world.frames(), strict=True)]
    assert max(errors) < 7
    assert np.array_equal(next(read_frames(f"{folder}/video.mp4", [100])), frames[100])


@pytest.mark.parametrize("options, fps", [((), 16), (("--fps", 29.97), 29.97)])
def test_a_move_hashes_and_encodes_only_what_is_new(here, permavid, monkeypatch, options, fps):
    permavid(*START, "--script", LAP, "--out", "shot", *options)
    hashed, encoded, hash_file, write_video = [], [], Segment._hash, film.write_video
    with monkeypatch.context() as patch:
        patch.setattr(Segment, "_hash", lambda segment: hashed.append(segment.temporary) or hash_file(segment))
        patch.setattr(film, "write_video", lambda *arguments: encoded.append(1) or write_video(*arguments))
        permavid("move", "shot", "--script", MORE, *PREVIEW)
    assert hashed == [True] and len(encoded) == 2
    assert_video_shows_world("shot")
    assert frame_rate("shot/video.mp4") == pytest.approx(fps, abs=1e-4)
    permavid(*START, "--script", f"{LAP}, {MORE}", "--out", "whole", *options)
    assert Path("shot/video.mp4").read_bytes() == Path("whole/video.mp4").read_bytes()


def test_the_video_follows_edits_fades_and_undo(here, permavid):
    permavid(*START, "--script", "left-49-0.4, right-49-0.4", "--out", "shot")
    permavid("edit", "shot", "--image", "night.png", "--scope", "grade", "--fade", 60)
    permavid("move", "shot", "--script", LAP, *PREVIEW)
    assert_video_shows_world("shot")
    permavid("undo", "shot")
    assert_video_shows_world("shot")


def test_damage_is_noticed_although_size_and_date_are_the_same(here, permavid, refusal):
    permavid(*START, "--script", LAP, "--out", "shot")
    file = World.load("shot").memory.places[10][0].file
    before = file.stat()
    with file.open("r+b") as stream:
        stream.seek(before.st_size // 2)
        stream.write(b"damage")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "has changed since it was saved" in refusal("move", "shot", "--script", MORE, *PREVIEW)
