"""The editor's routes on a real server, asked as the browser asks them."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from support.comfy_rig import Counter, Rig, difference
from support.comfy_server import shared_server

pytestmark = pytest.mark.comfyui

ALONE = {"graph": {"1": {"class_type": "PermaVidRunScript", "inputs": {}}}, "node": "1"}


@pytest.fixture
def rig():
    return Rig(shared_server())


def post(route="script", **question):
    return shared_server().post(f"/api/permavid/{route}", ALONE | question)


def ask(rig, node, route="script", **question):
    answer = post(route, graph=rig, node=node.id, text=rig[node.id]["inputs"]["script"], **question)
    assert answer.ok, answer.text
    return answer.json()


def press(rig, node, action, **key):
    rig.set(node, script=ask(rig, node, key={"action": action, **key})["text"])


def poses(rows):
    return np.reshape(rows, (-1, 4, 4))


def test_no_key_changes_a_script_with_a_mistake():
    answer = post(text="w, forwad", key={"action": "forward"}).json()
    assert (answer["text"], answer["mistakes"][0]["span"]) == ("w, forwad", [3, 9])


def test_a_key_that_would_spoil_the_script_is_refused():
    answer = post(text="", key={"action": "loop"})
    assert answer.status_code == 400 and "Put a move before it" in answer.text


@pytest.mark.parametrize(
    ("edit", "cause"),
    [("edit: image=missing.png", "no file 'missing.png'"), ("edit: snow", "Connect an editor")],
)
def test_an_edit_that_a_run_would_refuse_is_marked_and_the_rest_is_drawn(edit, cause):
    answer = post(text=f"w-9, {edit}, w-9").json()
    (mistake,) = answer["mistakes"]
    assert cause in mistake["message"] and mistake["span"] == [5, 5 + len(edit)] and answer["end"] == 16


def test_a_script_is_drawn_in_the_world_that_the_graph_now_gives(rig):
    first = rig.script(rig.sample(), rig.preview(), "turn left 20")
    second = rig.script(first, rig.preview(), "orbit left 10, go back to frame 2")
    rig.value(first)
    drawn = ask(rig, second)
    np.testing.assert_allclose(poses(drawn["poses"]), rig.value(second).path.camera_to_world, atol=1e-4)
    assert (len(drawn["measured"]), len(ask(rig, second)["measured"])) == (5, 13)
    assert ask(rig, second, "view", frame=6).startswith("data:image/jpeg") and ask(rig, second, "sketch")["points"]

    rig.set(first, script="turn right 30 for 9 frames")
    behind = ask(rig, second)
    assert behind["behind"] and behind["scene"] != drawn["scene"]
    np.testing.assert_allclose(poses(behind["poses"]), rig.value(second).path.camera_to_world, atol=1e-4)

    rig.set(rig.scene, width=80, height=16)
    assert ask(rig, second)["scene"] is None


@pytest.mark.parametrize("with_world", [False, True])
def test_a_camera_script_is_drawn_as_its_move_node_films_it(rig, with_world):
    world = rig.script(rig.sample(), rig.preview(), "tilt down 20")
    path = rig.path("orbit left 10, forward 1, cut to frame 2", **{"world": world} if with_world else {})
    move = rig.add("PermaVidMove", world=world, generator=rig.preview(), path=path)
    rig.value(world)
    drawn = ask(rig, path, move=move.id)
    np.testing.assert_allclose(poses(drawn["poses"]), rig.value(move).path.camera_to_world, atol=1e-4)
    assert len(ask(rig, path, move=move.id)["measured"]) == 14
    assert [len(takes) for takes in ask(rig, path, "survey", move=move.id)["takes"]] == [1, 1, 1]
    rig.set(path, script="go back to frame 3")
    mistakes = [mistake["message"] for mistake in ask(rig, path, move=move.id)["mistakes"]]
    assert ["connect `world`" in message for message in mistakes] == [True] * (not with_world)


def test_each_step_lists_its_takes_and_picking_one_samples_nothing(rig):
    node = rig.script(rig.sample(), rig.wan(), "smooth\nturn left 5\nturn right 5", chunk_frames=5)
    first = rig.video(node)
    press(rig, node, "reroll", step=1)
    assert [[take["chosen"] for take in step] for step in ask(rig, node, "survey")["takes"]] == [[True], [False]]
    done = Counter(rig.server)
    assert (rig.video(node) != first).any() and done.chunks == 1
    _, (old, new) = ask(rig, node, "survey")["takes"]
    assert (old["chosen"], new["chosen"]) == (False, True) and old["picture"] != new["picture"]
    press(rig, node, "pick", step=1, seed=old["seed"])
    assert (rig.video(node) == first).all() and done.chunks == 1


def test_takes_are_listed_as_they_were_made_and_outlast_a_pick_in_an_earlier_script(rig):
    generator = rig.wan()
    first = rig.script(rig.sample(), generator, "turn left 5 seed 9")
    second = rig.script(first, generator, "turn right 5")
    video, done = rig.video(second), Counter(rig.server)
    press(rig, first, "pick", seed=3)
    rig.value(second)
    assert [take["seed"] for take in ask(rig, first, "survey")["takes"][0]] == ["9", "3"]
    clip = ask(rig, first, "take", key={"action": "pick", "seed": 9})
    ask(rig, first, "survey")  # The editor goes on asking about the chosen take while another one plays.
    frame = rig.server.http.get(f"{rig.server.url}/permavid/frame", params={"clip": clip["id"], "frame": clip["last"]})
    assert frame.ok, frame.text
    shown, stored = (
        np.asarray(one.convert("L")) for one in (Image.open(BytesIO(frame.content)), Image.fromarray(video[4]))
    )
    assert difference(shown, stored) < 5
    press(rig, first, "pick", seed=9)
    assert (rig.video(second) == video).all() and done.chunks == 2


def test_a_mask_editor_file_gives_its_painting_and_its_mask(rig):
    world = rig.sample(96, 64)
    painted = np.dstack([rig.value(world).view, np.full((64, 96), 255, np.uint8)])
    painted[30:50, 30:60, 3] = 0
    Image.fromarray(painted).save(rig.server.input / "clipspace-mask-1.png")
    painted[35:45, 35:55, :3] = (10, 200, 30)
    Image.fromarray(painted).save(rig.server.input / (name := "clipspace-painted-masked-1.png"))
    edited = rig.value(rig.script(world, rig.preview(), f"edit: image={name}"))
    assert (edited.view == painted[..., :3]).all() and edited.edits[0].mask[30:50, 30:60].all()

    view = rig.add("PermaVidView", world=world, image=f"{name} [input]")
    image, mask = rig.values(view, view[5])
    assert (np.rint(255 * image[0]) == painted[..., :3]).all() and (mask[0] == (painted[..., 3] == 0)).all()
    rig.set(view, world=rig.script(world, rig.preview(), "turn left 30")[0])
    assert not rig.value(view[5]).any() and "another picture" in rig.run().outputs[view.id]["permavid_warning"][0]

    small = painted.copy()
    small[..., :3], small[2:6, 2:6, :3] = (
        rig.value(world).view,
        0,
    )  # As in a tripod's clip, where only a bird has moved.
    Image.fromarray(small).save(rig.server.input / "clipspace-mask-2.png")
    Image.fromarray(painted).save(rig.server.input / (name := "clipspace-painted-masked-2.png"))
    rig.set(view, world=world[0], image=f"{name} [input]")
    assert not rig.value(view[5]).any()


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"text": 3}, "text"),
        ({"text": "w", "file": "poses.txt"}, "file"),
        ({"text": "w", "key": {"action": "jump"}}, "jump"),
        ({"text": "w", "node": "2"}, "lacks"),
        ({"text": "w", "graph": {"1": {"class_type": "", "inputs": {"chunk_frames": 3}}}}, "at least 5"),
        ({"text": "w", "graph": {"1": {"class_type": "", "inputs": {"frames": "many"}}}}, "frames"),
    ],
)
def test_a_bad_question_is_refused_in_plain_text(question, cause):
    answer = post(**question)
    assert (answer.status_code, answer.headers["content-type"].partition(";")[0]) == (400, "text/plain")
    assert cause in answer.text


def test_an_oversized_question_is_refused():
    assert post(text="w," * 600_000).status_code == 413
