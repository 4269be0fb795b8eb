import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from permavid import CameraPath
from permavid.camera.script import ScriptError, parse_script
from permavid.camera.script.motions import AXIS_WORDS
from permavid.errors import InputError
from permavid.studio import steer

MOVES = [words for both in AXIS_WORDS.values() for words in both] + ["hold"]


def press(script, *actions, **options):
    for action in actions:
        script = steer(script, action, 49, **options)
    return script


def test_three_presses_make_one_move_of_one_chunk():
    assert press("", "forward", "forward", "forward") == "forward 3 for 49 frames"
    assert press("", "hold", "hold") == "hold for 33 frames"


def test_the_opposite_key_goes_back_in_a_move_of_its_own():
    path = CameraPath.from_script(press("", "turn left", "turn left", "turn right", "turn right"))
    assert len(path) == 65
    assert np.allclose(path.camera_to_world[-1], np.eye(4))


@pytest.mark.parametrize("typed", ["Forward 2m  # in", "w-49-0.05,", "forward 1 for 17 frames seed 3", "# plan"])
def test_what_the_user_typed_stays(typed):
    assert press(typed, "forward") == f"{typed}\nforward 1 for 17 frames"


def test_blending_keeps_the_length_and_the_comment():
    blended = press("forward 2 ease # in", "turn left", "turn left", blend=True)
    assert blended == "forward 2 and turn left 30 for 49 frames ease # in"


def test_blending_an_orbit_away_takes_its_pivot_too():
    assert press("orbit left 15 around 0.2 0.4 radius 2", "orbit right", blend=True) == "hold for 49 frames"


@pytest.mark.parametrize(
    ("script", "left"),
    [
        ("w, a", "w"),
        ('w\nedit: "rain, hail"\n', "w\n"),
        ("w # in\nturn left # out", "w # in # out"),
        ("w", ""),
        ("", ""),
    ],
)
def test_remove_takes_the_last_step(script, left):
    assert press(script, "remove") == left


def test_go_back_reaches_the_frame():
    path = CameraPath.from_script(press("forward 2, turn left 90", "go back", frame=20))
    assert np.allclose(path.camera_to_world[-1], path.camera_to_world[20])


def test_a_mistake_and_an_unknown_action_are_refused():
    with pytest.raises(ScriptError):
        press("forwad", "forward")
    with pytest.raises(InputError, match="'jump'"):
        press("w", "jump")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([*MOVES, "go back", "remove"]), st.booleans()), max_size=12))
def test_any_keys_leave_a_script_that_runs(keys):
    script = "edit: snow"
    for action, blend in [*keys, ("hold", False)]:
        script = press(script, action, blend=blend)
    assert len(CameraPath.from_script(script)) == 1 + sum(
        getattr(step, "frames", 1) - 1 for step in parse_script(script)
    )
