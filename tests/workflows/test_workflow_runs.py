"""Each workflow through /prompt, on tiny stand-ins. Only sizes, lengths and step counts differ from the files."""

from functools import cache

import numpy as np
import pytest
from support.comfy_server import shared_server
from support.workflow_files import FROM_A_CLIP, NAMES, ids_of, prompt_of, read, shrink

from permavid import World
from permavid.edits.grade import Grade
from permavid.media.video import count_frames, frame_rate

pytestmark = pytest.mark.comfyui

SIZE = (96, 64)
STORIES = {
    "1_no_download_preview": (6, ["local", "grade"]),
    "2_block_a_shot": (3, []),
    "3_global_edit": (4, ["global"]),
    "4_local_edit_with_wan_2_2": (4, ["local"]),
    "5_stock_vace_for_small_cards": (3, []),
    "6_uni3c": (3, []),
    "7_any_model": (1, []),
    "8_continue_a_saved_world": (3 + 2, []),
}
"""How many moves each video has, and the scopes of its edits."""


@cache
def result(name):
    """The video's file, and the saved world's folder."""
    server = shared_server()
    prompt = prompt_of(read(name), server.schemas, muted=True)
    for node_id, changes in shrink(prompt, SIZE).items():
        prompt[node_id]["inputs"] |= changes
    for node_id in ids_of(prompt, "PermaVidLoadWorld"):
        _, saved = result("5_stock_vace_for_small_cards")
        prompt[node_id]["inputs"]["name"] = f"{saved.relative_to(server.output).as_posix()} [output]"
    shown = server.run(prompt).outputs
    (video, *doubled), (world,) = ids_of(prompt, "SaveVideo"), ids_of(prompt, "PermaVidSaveWorld")
    for node_id in doubled:
        assert frame_rate(server.file(shown[node_id]["images"][0])) == 32
    return server.file(shown[video]["images"][0]), server.base / shown[world]["text"][0]


@pytest.mark.parametrize("name", [name for name in NAMES if name not in FROM_A_CLIP])
def test_it_runs_to_a_video_and_a_saved_world(name):
    (video, folder), (moves, scopes) = result(name), STORIES[name]
    world = World.load(folder)
    assert count_frames(video) == len(world) == 1 + 4 * moves
    assert [edit.scope for edit in world.edits] == scopes


def test_the_grade_reaches_a_place_that_was_seen_only_by_day():
    world = World.load(result("1_no_download_preview")[1])
    by_day, at_dusk = 8, 20
    headings = world.path.camera_to_world[[0, by_day, at_dusk], :3, 2]
    assert headings[0] @ headings[2] < 0 and headings[1] @ headings[2] > 0.9
    day, dusk = (world.frame(frame).mean(axis=(0, 1)) for frame in (by_day, at_dusk))
    graded = Grade.of_edit(world.edits[-1]).apply(world.frame(by_day)).mean(axis=(0, 1))
    assert np.abs(dusk - graded).max() < 15 < np.abs(dusk - day).max() / 2


@pytest.mark.parametrize("name", NAMES)
def test_each_model_link_names_the_folder_that_its_loader_reads(name):
    for node in read(name)["nodes"]:
        for model in node["properties"].get("models", []):
            assert (shared_server().base / "models" / model["directory"] / model["name"]).is_file()
