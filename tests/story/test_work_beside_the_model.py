"""What runs in a second thread while the model works changes no pixel, and costs no finished chunk when it fails."""

import threading
from concurrent.futures import Future

import numpy as np
import pytest
from support.scripts import Fickle
from support.worlds import ROOM, begin, fingerprint, script

from permavid import World
from permavid.camera.script import parse_script
from permavid.generation.generator import Chunk
from permavid.generation.wan import control_for
from permavid.media.video import count_frames
from permavid.memory.finishing import Finisher
from permavid.store.storage import Store
from permavid.story import Models, Run, RunSettings, tell
from permavid.story.folder import Folder

START, SCRIPT = begin(size=(32, 16)), "left-13-1"
PATIENCE = 60
"""Seconds after which a thread stops waiting for the other, so that a fault fails a test and doesn't hang it."""


class Watched(Fickle):
    """Calls `on_chunk` with the number of the frame that each chunk starts from."""

    identity = "one model"

    def __init__(self, on_chunk=int):
        super().__init__()
        self.on_chunk = on_chunk

    def generate(self, request):
        self.on_chunk(len(request.memory) - 1)
        return super().generate(request)


def run_in(path, generator):
    with Folder.open(path) as folder:
        run = folder.resume(Run.begin(START, parse_script(SCRIPT), Models(generator), RunSettings(chunk_frames=5)))
        with folder.filming(run.world) as keep:
            for world in run.worlds():
                keep(world)


def before_saving(monkeypatch, frames, action):
    def save(store, take, **notes):
        if len(take) == frames:
            action()
        real(store, take, **notes)

    real = Store.save
    monkeypatch.setattr(Store, "save", save)


def assert_resumes_exactly(path, saved, left):
    assert len(World.load(path)) == count_frames(path / "video.mp4") == saved
    run_in(path, generator := Watched())
    *_, unbroken = tell(START, SCRIPT, Watched(), chunk_frames=5)
    assert generator.sampled == left and fingerprint(World.load(path)) == fingerprint(unbroken)


def test_a_chunk_is_saved_while_the_next_is_generated(tmp_path, monkeypatch):
    meeting = threading.Barrier(2, timeout=PATIENCE)
    with monkeypatch.context() as patch:
        before_saving(patch, 5, meeting.wait)
        run_in(tmp_path, Watched(lambda frame: frame == 4 and meeting.wait()))
    assert_resumes_exactly(tmp_path, saved=13, left=[])


def test_ctrl_c_in_the_generator_waits_for_the_save_that_is_under_way(tmp_path, monkeypatch):
    def interrupt(frame):
        if frame == 4:
            interrupted.set()
            raise KeyboardInterrupt

    interrupted = threading.Event()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        before_saving(patch, 5, lambda: interrupted.wait(PATIENCE))
        run_in(tmp_path, Watched(interrupt))
    assert_resumes_exactly(tmp_path, saved=5, left=[4, 8])


def test_ctrl_c_while_waiting_for_a_save_loses_neither_that_chunk_nor_the_next(tmp_path, monkeypatch):
    def interrupt(future):
        interrupted.set()
        raise KeyboardInterrupt

    interrupted = threading.Event()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        before_saving(patch, 5, lambda: interrupted.wait(PATIENCE))
        run_in(tmp_path, Watched(lambda frame: patch.setattr(Future, "result", interrupt)))
    assert_resumes_exactly(tmp_path, saved=9, left=[8])


@pytest.mark.parametrize(("failing", "saved", "left"), [(5, 9, [8]), (13, 9, [8])], ids=["first", "last"])
def test_a_failed_save_stops_the_run_and_the_next_save_makes_up_for_it(tmp_path, monkeypatch, failing, saved, left):
    def fail():
        raise OSError("The disk is gone.")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="is gone"):
        before_saving(patch, failing, fail)
        run_in(tmp_path, Watched())
    assert_resumes_exactly(tmp_path, saved, left)


class Inpainter:
    """Fills holes with noise from its seed. Its first chunk lasts until `may_end` is set."""

    identity, inpaints = "one model", True

    def __init__(self):
        self.seeds, self.may_end = [], threading.Event()

    def generate(self, request):
        assert self.may_end.wait(PATIENCE)
        self.seeds.append(request.seed)
        control = control_for(request)
        noise = np.random.default_rng(request.seed).integers(0, 256, control.video.shape, np.uint8)
        return Chunk(np.where(control.mask[..., None], noise, control.video))


@pytest.fixture(scope="module")
def shot():
    path = script("left-12-3").starting_at(ROOM.start).fitted(64 / 48)
    return World.from_footage(*ROOM.render(path, (64, 48)), path, camera_scale=1)


def replayed(shot, generator, on_frame, **settings):
    """Replay through a wider lens, in chunks of 4 frames. `on_frame` is told of each frame, and if it is ahead."""

    def finished(finisher, frame, **how):
        if finisher.memory is shot.memory:
            on_frame(frame, threading.current_thread() is not caller)
        return real(finisher, frame, **how)

    real, caller = Finisher.finished, threading.current_thread()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Finisher, "finished", finished)
        return shot.replay(generator, script="cut to zoom out 1.5", chunk_frames=5, **settings)


def replayed_in_one_thread(shot, generator, **settings):
    def refuse(frame, ahead):
        generator.may_end.set()
        if ahead:
            raise MemoryError

    return replayed(shot, generator, refuse, **settings)


def test_a_replay_finishes_the_next_frames_beside_the_model_and_gives_the_same_files(shot):
    def note(frame, ahead):
        calls.append((frame, ahead))
        if frame == 7:
            generator.may_end.set()

    calls, generator = [], Inpainter()
    overlapped, plain = replayed(shot, generator, note), replayed_in_one_thread(shot, Inpainter())
    assert calls[:8] == [(frame, frame >= 4) for frame in range(8)] and len(calls) == 12
    assert len(generator.seeds) == 3 and overlapped.memory.records == plain.memory.records
    assert fingerprint(overlapped) == fingerprint(plain)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_replay_that_fails_on_a_later_frame_keeps_the_chunk_that_was_being_generated(shot, tmp_path, error):
    def fail(frame, ahead):
        if frame == 5:
            generator.may_end.set()
            raise error

    generator = Inpainter()
    with pytest.raises(error):
        replayed(shot, generator, fail, journal=tmp_path)
    assert len(generator.seeds) == 1
    resumed = replayed(shot, generator, lambda frame, ahead: None, journal=tmp_path)
    assert len(generator.seeds) == 3 and fingerprint(resumed) == fingerprint(replayed_in_one_thread(shot, Inpainter()))
