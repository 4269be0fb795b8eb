import json
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from permavid import CameraPath, Preview, World
from permavid.camera.script import parse_script
from permavid.demo import sample_world
from permavid.engine.chunking import Chunking, Plan
from permavid.scenes import sample_scene
from permavid.scenes.generator import SceneGenerator
from permavid.story import Models, Run, RunSettings, tell
from permavid.studio import Context, Course, Draft, outline, survey
from permavid.studio.course import MOST_STEPS
from permavid.studio.scene import sketch, view_from
from permavid.studio.takes import MadeTakes

WALL = np.full((32, 48, 3), (200, 40, 10), np.uint8), np.full((32, 48), 4.0)


def course(text, *earlier, path_only=False, **context):
    return Course.of(Draft(text, path_only=path_only), Context(earlier=tuple(map(Draft, earlier)), **context))


def drawn(*scripts, **options):
    return json.loads(json.dumps(outline(course(*scripts, **options))))


def marked(text, result):
    return text[slice(*result["mistakes"][0]["span"])]


def test_the_poses_and_joins_are_those_of_a_run():
    text = (
        "smooth, forward 1 for 30 frames, orbit left 20 and zoom in 2 for 7 frames, look at 0.6 0.4 for 9 frames, v-9"
    )
    start = World.from_image(*WALL)
    worlds = list(tell(start, parse_script(text), Preview(), chunk_frames=13))
    result = drawn(text, world=start, chunking=Chunking(13))
    assert result["chunks"] == [len(world) - 1 for world in worlds]
    assert np.allclose(np.reshape(result["poses"], (-1, 4, 4)), worlds[-1].path.camera_to_world, atol=1e-5)
    assert np.allclose(result["lenses"], worlds[-1].path.intrinsics, atol=1e-5)
    assert result["notes"] == [] and "3 m" in drawn(text)["notes"][0]


def test_a_made_step_has_its_measured_poses_and_a_return_aims_at_them():
    class FallsShort:
        def generate(self, request):
            return SceneGenerator(sample_scene()).generate(replace(request, path=request.path.scaled(0.6)))

    start, models = sample_world((192, 112), None), Models(FallsShort())
    made = next(tell(start, "forward 1 for 9 frames", models.generator))
    takes = MadeTakes(Run(start, Plan((), Chunking()), models, RunSettings()), (made.take,))
    result = drawn("forward 1 for 9 frames, go back to frame 4 for 5 frames", world=start, takes=takes)
    asked, measured = (np.reshape(result[name], (-1, 4, 4))[:, 2, 3] for name in ("poses", "measured"))
    assert len(measured) == 9 and (asked[8], measured[8]) == pytest.approx((1, 0.6), abs=0.08)
    assert asked[-1] == pytest.approx(measured[4], abs=1e-4)


def test_short_moves_share_a_chunk():
    assert drawn("w-17, a-17, w-17, w-49")["chunks"] == [48, 96]


def test_a_camera_path_holds_no_edit():
    assert marked("w, edit: snow", drawn("w, edit: snow", path_only=True)) == "edit: snow"


def test_steps_carry_their_frames_after_the_earlier_scripts():
    result = drawn("a-9, edit: snow, go back to frame 5 for 5 frames", "w-11", "w-11")
    assert [(step["kind"], *step["frames"]) for step in result["steps"]] == [
        ("move", 20, 28),
        ("edit", 28, 28),
        ("move", 28, 32),
    ]
    assert result["poses"][-1] == result["poses"][5]


def test_an_empty_script_is_no_mistake():
    result = drawn("# nothing yet")
    assert (result["end"], result["steps"], result["chunks"], result["mistakes"]) == (0, [], [], [])


def test_the_steps_before_a_mistake_are_drawn():
    for text, wrong in (("w-9, forwad 2, a-9", "forwad 2"), ("w-9, v-99, a-9", "v-99")):
        result = drawn(text)
        assert (result["end"], marked(text, result)) == (8, wrong)


def test_the_frame_limit_counts_earlier_scripts():
    assert marked("w-9, w-60000", drawn("w-9, w-60000", "w-60000")) == "w-60000"


def test_a_move_into_an_unknown_history_is_no_mistake():
    for result in (drawn("w-9, v-99", known=False), drawn("w-9, v-99", "a mistake")):
        assert result["mistakes"] == []
        assert "aren't known" in result["notes"][0]


def test_long_scripts_give_a_short_answer():
    result = drawn("w-150," * (MOST_STEPS + 1))
    assert len(result["steps"]) == MOST_STEPS
    assert len(result["poses"]) < 2000
    assert {step["frames"][1] for step in result["steps"]} <= set(result["frames"])
    assert str(MOST_STEPS) in result["notes"][0]


def test_earlier_scripts_share_the_limit_on_steps():
    result = drawn("w-9", *["w-2," * (MOST_STEPS // 2)] * 50)
    assert result["start"] == MOST_STEPS
    assert "aren't known" in result["notes"][0]


def test_a_sketch_is_in_the_first_views_coordinates():
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xy", (90, 40), degrees=True).as_matrix(), (5, 6, 7)
    world = World.from_footage([WALL[0]], [WALL[1]], CameraPath(pose[None]))
    result = sketch(world)
    points = np.frombuffer(b64decode(result["points"]), "<i2").reshape(-1, 3) * result["unit"]
    assert np.allclose(drawn("", world=world)["poses"], np.eye(4).ravel(), atol=1e-4)
    assert np.allclose(points[:, 2], 4, atol=0.01)
    assert b64decode(result["colours"]) == bytes((200, 40, 10)) * len(points)


def test_a_world_without_depth_shows_its_picture_and_says_so():
    world = World.from_image(WALL[0])
    assert sketch(world)["points"] == ""
    assert "no depth" in drawn("w", world=world)["notes"][0]
    assert (view_from(world, world.path)[8:-8, 8:-8] == (200, 40, 10)).all()


def test_seen_sky_is_not_unseen_and_a_turn_away_is():
    depth = WALL[1].copy()
    depth[:16] = 1000
    world = World.from_image(WALL[0], depth)
    shares = dict(survey(course("turn left 180 for 9 frames", world=world))["unseen"])
    assert shares[0] < 0.01 and 0.1 < shares[1] < 0.6 and shares[8] == 1


@pytest.mark.parametrize(
    ("text", "frames"),
    [
        ("forward 3.8", []),
        ("turn left 10, forward 6 for 7 frames", [53]),
        ("strafe right 1, forward 3, strafe left 2", []),  # Behind the pillar.
        ("forward 3 for 4 frames", [2]),
        ("strafe right 1, forward 3, strafe left 1, cut to frame 0", []),
    ],
)
def test_a_path_through_a_surface_is_found(text, frames):
    depth = WALL[1].copy()
    if "3.8" not in text:
        depth[:, 22:26] = 1.5
    found = survey(course(text, world=World.from_image(WALL[0], depth)))["collisions"]
    assert [one["frame"] for one in found] == frames
