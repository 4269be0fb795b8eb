import json
import socket
import threading
import time

import numpy as np
import pytest
from support.scene_checks import inside_anything, reprojection_errors
from support.unreal_server import HANG_UP, Game, serving

from permavid import CameraPath
from permavid.cli import main
from permavid.errors import InputError
from permavid.media.images import SKY
from permavid.scenes import make_scene
from permavid.train.clips import find_clips
from permavid.train.synthesis import unreal
from permavid.train.synthesis.routes import Routes
from permavid.train.synthesis.unreal import Unreal

RNG = np.random.default_rng(0)


def record(folder, address):
    options = "--preset miniature --motion navigate --size 96x64 --frames 150 --clips 1 --caption Boxes --json"
    return main(["dataset", "--out", str(folder), "--unreal", address, *options.split()])


def test_a_clip_holds_what_the_game_showed_from_where_it_stood(tmp_path, capsys):
    game = Game(make_scene(3, "outdoor", "simple"))
    player = game.cameras["Pawn"].location
    with serving(game) as address:
        assert record(tmp_path, address) == 0
    assert json.loads(capsys.readouterr().out)["metres_walked"] > 4
    (clip,) = find_clips(tmp_path).clips
    filmed = CameraPath.concatenate(game.filmed)
    images, depths = game.scene.render(filmed, clip.size)
    assert clip.caption == "Boxes" and game.cameras["Pawn"].location == player
    assert np.array_equal(clip.frames(range(150)), images)
    stored = clip.depths(range(150))
    np.testing.assert_allclose(stored, np.where(depths < 650, depths, SKY), rtol=2e-3)
    np.testing.assert_allclose(clip.path.starting_at(filmed[0]).camera_to_world, filmed.camera_to_world, atol=1e-4)
    assert np.median(reprojection_errors(clip.path, stored, 40, 50)) < 1e-3

    places = filmed.camera_to_world[:, :3, 3]
    assert not inside_anything(game.scene, places + (0, 1, 0))
    np.testing.assert_allclose(places[:, 1], -1.6, atol=0.005)


def test_the_survey_finds_the_walls_and_the_open_floor():
    scene = make_scene(1, "room", "simple")
    with serving(Game(scene)) as address, Unreal.at(address).visit(RNG) as stage:
        floor = stage.floor()
    places = Routes(floor).places
    truth = Routes(scene.floor)
    assert truth.clearance(places).min() > 0.3
    assert len(places) * floor.cell**2 > 0.7 * len(truth.places) * truth.floor.cell**2


def test_visits_share_one_camera():
    game = Game(make_scene(0, "room", "simple"))
    with serving(game) as address:
        for _ in range(3):
            with Unreal.at(address).visit(RNG):
                pass
    assert len(game.cameras) == 2


@pytest.mark.parametrize(
    ("command", "handler", "message"),
    [
        ("vset /camera/[uint]/fov [float]", lambda *_: "error Argument Invalid", "fov.*Argument Invalid"),
        ("vset /camera/[uint]/size [uint] [uint]", lambda *_: "ok", r"gave \(640, 480\)"),
        ("vget /camera/[uint]/depth [str]", lambda *_: "C:/depth.npy", "with text"),
        ("vget /cameras", lambda: time.sleep(1.2), "'vget /cameras' with: nothing"),
    ],
)
def test_a_wrong_answer_is_quoted(command, handler, message, monkeypatch):
    monkeypatch.setattr(unreal, "REPLY_SECONDS", 1 if "nothing" in message else 60)
    game = Game(make_scene(0, "room", "simple"))
    game.commands[command] = handler
    with serving(game) as address, pytest.raises(InputError, match=message), Unreal.at(address).visit(RNG):
        pass


@pytest.mark.parametrize("fault", ["hangs", "quits"])
def test_a_game_that_stops_answering_leaves_nothing_running_and_prints_nothing(fault, monkeypatch, capsys):
    monkeypatch.setattr(unreal, "REPLY_SECONDS", 1)
    game, released, before = Game(make_scene(0, "room", "simple")), threading.Event(), set(threading.enumerate())
    game.commands["vget /cameras"] = (lambda: released.wait() and "too late") if fault == "hangs" else lambda: HANG_UP
    with serving(game) as address:
        try:
            with pytest.raises(InputError, match="'vget /cameras' with: nothing"), Unreal.at(address).visit(RNG):
                pass
        finally:
            released.set()
    assert set(threading.enumerate()) <= before and not capsys.readouterr().out


def test_a_player_in_the_air_is_refused(tmp_path, capsys):
    with serving(Game(make_scene(0, "outdoor", "simple"), player_height=5000)) as address:
        assert record(tmp_path, address) == 1
    assert "no ground" in capsys.readouterr().err


@pytest.mark.parametrize("listening", [False, True])
def test_a_game_that_is_closed_or_busy_is_named(listening, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(unreal, "GREETING_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listening:
            ours.listen()
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        assert record(tmp_path, address) == 1
    assert f"accepts a client at {address}" in capsys.readouterr().err
    assert socket.getdefaulttimeout() is None


@pytest.mark.parametrize("address", ["9000", "game", "game:0", "game:70000", "tcp://game:9000"])
def test_a_malformed_address_is_refused_unopened(address):
    with pytest.raises(InputError, match="not an address"):
        Unreal.at(address)
