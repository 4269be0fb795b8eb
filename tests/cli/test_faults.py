"""Whatever stops a run, finished chunks survive and the same command finishes it."""

import errno
import itertools
import multiprocessing
import os
import random
import shutil
import time
from pathlib import Path

import pytest
from support.worlds import fingerprint

from permavid import Preview, World
from permavid.cli import main
from permavid.demo import tour
from permavid.media.files import locked
from permavid.store.storage import Store
from permavid.world import video_file as film

SCRIPT = "left-9-3, right-9-3, edit: patch.png mask=mask.png, a-9-0.05, d-9-0.05, edit: night.png, w-9-0.1"


def command(out="out", script=SCRIPT):
    start = ["generate", "start.png", "--depth", "depth.npy", "--generator", "preview", "--chunk-frames", "5"]
    return [*start, "--script", script, "--out", out]


def result(folder):
    names = sorted(file.relative_to(folder).as_posix() for file in Path(folder).rglob("*") if file.name != ".lock")
    return fingerprint(World.load(folder)), (Path(folder) / "video.mp4").read_bytes(), names


def saved_frames(folder="out"):
    return len(World.load(folder)) if Path(folder, "world.json").exists() else 0


@pytest.fixture
def unbroken(here, permavid):
    permavid(*command("unbroken"))
    return result("unbroken")


def fail_at(monkeypatch, owner, name, number, error):
    calls, original = itertools.count(), getattr(owner, name)

    def failing(*args, **kwargs):
        if next(calls) >= number:
            raise error
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, failing)


def run_for(seconds, *arguments):
    """Whether the command had to be killed, and how long it ran."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["permavid.cli.shared.running", "permavid.inspector", "permavid.geometry.warp"])
    process = context.Process(target=main, args=([*arguments, "--json"],))
    process.start()
    began = time.monotonic()
    process.join(seconds)
    process.kill()
    process.join()
    return process.exitcode != 0, time.monotonic() - began


def test_kills_in_a_reroll_an_undo_and_a_change_of_take_lose_no_take(unbroken, permavid):
    chance, reroll = random.Random(0), command("unbroken", SCRIPT.replace("a-9-0.05", "a-9-0.05 seed 7"))
    commands = [reroll, ["undo", "unbroken"], ["takes", "unbroken", "--use", "1"]]
    times, kills = [run_for(None, *one)[1] for one in commands], 0
    second = fingerprint(World.load("unbroken", take=2))
    while kills < 30:
        permavid("takes", "unbroken", "--delete", "2")
        for arguments, whole in zip(commands, times, strict=True):
            kills += run_for(chance.uniform(0, whole), *arguments)[0]
            assert fingerprint(World.load("unbroken", take=1)) == unbroken[0]
            if arguments[0] != "undo" or saved_frames("unbroken") == 41:
                permavid(*arguments)
            assert fingerprint(World.load("unbroken", take=2)) == second
            assert arguments[0] != "undo" or saved_frames("unbroken") == 33
        assert result("unbroken")[:2] == unbroken[:2] and not list(Path("unbroken").glob("video-*"))


def test_fifty_kills_at_random_moments(unbroken, permavid):
    chance = random.Random(0)

    def run(seconds):
        return run_for(seconds, *command())

    whole, kills, stages = run_for(None, *command())[1], 0, set()
    while kills < 50:
        shutil.rmtree("out")
        frames = 0
        for _ in range(10):
            kills += run(chance.uniform(0, 0.5 * whole))[0]
            frames, before = saved_frames(), frames
            assert frames >= before
            stages.add(frames)
        permavid(*command())
        assert result("out") == unbroken
    assert len(stages) > 3


@pytest.mark.parametrize("owner, name, number", [(Path, "write_bytes", 4), (Path, "write_text", 4), (os, "fsync", 6)])
def test_a_full_disk(unbroken, permavid, refusal, monkeypatch, owner, name, number):
    with monkeypatch.context() as patch:
        fail_at(patch, owner, name, number, OSError(errno.ENOSPC, "No space left on device"))
        assert "No space left" in refusal(*command(), late=True)
    assert 5 <= saved_frames() < 41
    permavid(*command())
    assert result("out") == unbroken


@pytest.mark.parametrize("stop", ["interrupt", "memory", "graphics memory"])
def test_a_stop_in_the_generator(unbroken, permavid, monkeypatch, capsys, stop):
    import torch

    errors = {"interrupt": KeyboardInterrupt, "memory": MemoryError, "graphics memory": torch.OutOfMemoryError}
    with monkeypatch.context() as patch:
        fail_at(patch, Preview, "generate", 5, errors[stop]())
        assert main(command()) == (130 if stop == "interrupt" else 1)
    assert "finished" in capsys.readouterr().err.lower()
    assert saved_frames() == 21
    permavid(*command())
    assert result("out") == unbroken


def test_an_interrupted_move_is_finished_and_not_made_twice(here, permavid, monkeypatch):
    permavid("start", "start.png", "--depth", "depth.npy", "--out", "out")
    move = ["move", "out", "--script", "left-13-2", "--generator", "preview", "--chunk-frames", "5"]
    with monkeypatch.context() as patch:
        fail_at(patch, Preview, "generate", 1, KeyboardInterrupt())
        assert main(move) == 130
    assert permavid(*move)["frames"] == 13
    assert permavid(*move)["frames"] == 25


def test_a_corrected_script_does_not_repeat_its_first_moves(here, permavid, refusal, monkeypatch):
    permavid("start", "start.png", "--depth", "depth.npy", "--out", "out")
    move = ["move", "out", "--generator", "preview", "--script"]
    assert "grade" in refusal(*move, "left-5-3, right-5-3, edit: patch.png scope=grade", late=True)
    fail_at(monkeypatch, Preview, "generate", 0, AssertionError("a finished move was made again"))
    report = permavid(*move, "left-5-3, right-5-3, edit: patch.png")
    assert (report["frames"], len(report["edits"]), report["take"]) == (9, 1, 1)


def test_other_settings_are_never_mixed_in(here, permavid, refusal):
    permavid(*command(script="left-5-3, w-5-0.1"))
    assert permavid(*command(script="left-5-3, w-5-0.1"), "--seed", "1")["take"] == 2
    assert [record.recipe.seed for record in World.load("out").memory.records[1:]] == [1, 1]
    before = result("out")
    shutil.copy("start.png", "kept.png")
    shutil.copy("night.png", "start.png")
    assert "another image" in refusal(*command(script="left-5-3, w-5-0.1"))
    assert result("out") == before

    shutil.copy("kept.png", "start.png")
    longer = permavid(*command(script="LEFT-5-3; w-5-0.1; d-5-0.1"))
    assert (longer["frames"], longer["take"]) == (13, 1)
    assert permavid(*command(script="s-5-0.1"), "--overwrite")["frames"] == 5
    assert len(list(Path("out/chunks").glob("*.safetensors"))) == 2


START = ("start", "start.png", "--depth", "depth.npy", "--out", "out")


@pytest.mark.parametrize("owner, name", [(film, "write_video"), (os, "fsync"), (Store, "note"), (Path, "replace")])
@pytest.mark.parametrize("number", [0, 1])
def test_ctrl_c_around_the_save_neither_hangs_nor_repeats(here, permavid, monkeypatch, owner, name, number):
    def interrupted(*arguments):
        with monkeypatch.context() as patch:
            fail_at(patch, owner, name, number, KeyboardInterrupt())
            return main(arguments) == 130

    if interrupted(*START):
        permavid(*START)
    for _ in range(2):
        interrupted("edit", "out", "--image", "night.png")
        permavid("edit", "out", "--image", "night.png")
    assert len(World.load("out").edits) == 1 and len(permavid("takes", "out")["takes"]) == 1
    assert sorted(file.name for file in Path("out").glob("[!.]*")) == ["chunks", "video.mp4", "world.json"]


def test_an_interrupted_demo_runs_again(here, permavid, refusal, monkeypatch):
    monkeypatch.setattr(tour, "ACTS", (tour.Act("Look", "around", "turn left 9 for 5 frames"),))
    with monkeypatch.context() as patch:
        fail_at(patch, tour, "film", 0, KeyboardInterrupt())
        assert main(["demo", "--out", "out"]) == 130
    assert permavid("demo", "--out", "out")["frames"] == 5
    assert "already exists" in refusal("demo", "--out", "out")


def test_a_killed_export_runs_again(unbroken, permavid, monkeypatch):
    with monkeypatch.context() as patch:
        fail_at(patch, Path, "replace", 3, KeyboardInterrupt())
        patch.setattr(shutil, "rmtree", lambda *args, **how: None)
        assert main(["export", "unbroken", "--out", "frames", "--format", "frames"]) == 130
    permavid("export", "unbroken", "--out", "frames", "--format", "frames")
    assert len(list(Path("frames").glob("[!.]*"))) == 41


def test_a_second_run_leaves_the_first_alone(here):
    Path("out/.permavid-scratch").mkdir(parents=True)
    with locked(Path("out")):
        other = multiprocessing.get_context("forkserver").Process(target=main, args=(command(),))
        other.start()
        other.join()
    assert not saved_frames() and Path("out/.permavid-scratch").exists()
