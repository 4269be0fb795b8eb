from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from permavid import CameraPath, World
from permavid.camera.script import ScriptError, parse_script
from permavid.camera.script.motions import AXIS_WORDS
from permavid.errors import InputError
from permavid.studio import Context, Course, Draft, steer
from permavid.studio.steering import KeyPress

MOVES = [words for both in AXIS_WORDS.values() for words in both] + ["hold", "zoom in", "zoom out", "roll left"]


def press(script, *actions, world=None, **options):
    for action in actions:
        script = steer(Course.of(Draft(script), Context(world=world)), KeyPress(action=action, **options))
    return script


def test_three_presses_make_one_move_of_one_chunk():
    assert press("", "forward", "forward", "forward") == "smooth\nforward 3 for 49 frames"
    assert press("", "hold", "hold") == "smooth\nhold for 33 frames"
    assert press("w", "zoom out", "zoom out", "zoom out") == "w\nzoom out 1.95 for 49 frames"


def test_an_orbit_states_the_radius_that_it_is_drawn_with():
    world = World.from_image(np.full((32, 48, 3), 128, np.uint8), np.full((32, 48), 7.0))
    assert press("forward 2", *["orbit left"] * 2, world=world) == "forward 2\norbit left 30 radius 5 for 33 frames"
    assert press("hold", "orbit left", blend=True) == "orbit left 15 radius 3 for 49 frames"


def test_switches_toggle_and_end_a_move():
    script = press("", "forward", "handheld", "forward", "smooth", "handheld")
    move = "forward 1 for 17 frames"
    assert script.split("\n") == ["smooth", move, "handheld", move, "smooth off", "handheld off"]


@pytest.mark.parametrize(
    ("action", "options", "line"),
    [
        ("cut", {"frame": 7}, "cut to frame 7"),
        ("loop", {}, "loop for 49 frames"),
        ("look at", {"point": (0.256, 0.5)}, "look at 0.26 0.5 for 33 frames"),
        ("picture", {"file": "permavid/a, b.png"}, 'edit: image="permavid/a, b.png"'),
    ],
)
def test_the_other_keys_add_a_line(action, options, line):
    assert press("w", action, **options) == f"w\n{line}"


def test_a_reroll_changes_only_its_steps_seed_and_a_pick_takes_it_back():
    script = "smooth\nforward 1 for 9 frames # in\nedit: snow"
    rolled = press(script, "reroll")
    assert [step.seed is None for step in parse_script(rolled)] == [False, True]
    assert press(rolled, "pick") == script
    assert parse_script(press(script, "pick", step=1, seed=str(2**64 - 1)))[1].seed == 2**64 - 1
    with pytest.raises(InputError, match="no seed"):
        press("w, cut to frame 0", "reroll", step=1)


@pytest.mark.parametrize(
    "script",
    [
        "forward 1 handheld",
        "forward 1 smooth handheld 2 seed 5",
        "handheld, forward 1 handheld off",
        "smooth, handheld, forward 1 for 2 seconds",
    ],
)
def test_a_rewritten_step_keeps_its_own_switches(script):
    (step,), (rolled,) = parse_script(script), parse_script(again := press(script, "reroll"))
    assert rolled.seed and replace(rolled, seed=None) == step and rolled.seconds == step.seconds
    assert parse_script(press(again, "pick")) == (step,)
    (blended,) = parse_script(press(script, "turn left", blend=True))
    assert (blended.smooth, blended.shake, blended.motion.turn) == (step.smooth, step.shake, -15)


def test_shift_zooms_a_lens_further_and_gives_a_turn_after_look_at_a_move_of_its_own():
    assert press("lens 50", "zoom in", blend=True) == "lens 62.5 for 49 frames"
    assert press("look at 0.2 0.5", "turn left", blend=True) == "look at 0.2 0.5\nturn left 15 for 17 frames"


def test_handheld_as_the_last_key_shakes_a_hold_until_a_move_takes_its_place():
    script = press("w", "handheld")
    assert parse_script(script)[-1].shake
    assert press(script, "forward") == "w\nhandheld\nforward 1 for 17 frames"
    assert press(script, "forward", "remove") == script and press(script, "remove") == "w"
    assert "there is none" in str(Course.of(Draft("w, handheld"), Context()).mistake)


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
        ("w\nedit: ", "w"),
        ("w, forwad", "w"),
        ("w, forwad, a, s, d", "w, forwad, a, s"),
        ('forwad\nw, a, edit: "rain, hail" # wet', "forwad\nw, a # wet"),
        ("w\nsmooth", "w"),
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
@given(
    st.lists(
        st.tuples(
            st.sampled_from([*MOVES, "go back", "remove", "smooth", "handheld", "cut", "look at"]), st.booleans()
        ),
        max_size=12,
    )
)
def test_any_keys_leave_a_script_that_runs(keys):
    script = ", ".join(["hold for 2 frames"] * 12 + ["edit: snow"])
    for action, blend in keys:
        script = press(script, action, blend=blend)
    assert len(CameraPath.from_script(script)) == 1 + sum(
        getattr(step, "frames", 1) - 1 for step in parse_script(script)
    )
