from itertools import combinations

import pytest
from PIL import Image
from support.workflow_files import FOLDER, FROM_A_CLIP, MUTED, NAMES, NOTE, read

TITLE_BAR = 30
each_workflow = pytest.mark.parametrize("name", NAMES)


def box(node):
    (x, y), (width, height) = node["pos"], node["size"]
    return x, y - TITLE_BAR, x + width, y + height


def test_there_are_workflows_and_each_has_its_own_id():
    assert len({read(name)["id"] for name in NAMES}) == len(NAMES) >= 7


@each_workflow
def test_it_has_a_note_and_a_thumbnail(name):
    assert any(node["type"] == NOTE for node in read(name)["nodes"])
    with Image.open(FOLDER / f"{name}.jpg") as thumbnail:
        assert thumbnail.format == "JPEG"


@each_workflow
def test_every_node_has_its_own_place_inside_a_group(name):
    workflow = read(name)
    for one, other in combinations(map(box, workflow["nodes"]), 2):
        assert one[2] <= other[0] or other[2] <= one[0] or one[3] <= other[1] or other[3] <= one[1]
    groups = [group["bounding"] for group in workflow["groups"]]
    for left, top, right, bottom in map(box, workflow["nodes"]):
        assert any(x <= left and y <= top and right <= x + w and bottom <= y + h for x, y, w, h in groups)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in FROM_A_CLIP])
def test_the_video_has_room_to_grow_to_a_portrait_pictures_shape(name):
    nodes = read(name)["nodes"]
    (player,) = [box(node) for node in nodes if node["type"] == "SaveVideo" and node["mode"] != MUTED]
    assert not [one for one in map(box, nodes) if one[1] > player[1] and one[0] < player[2] and player[0] < one[2]]


@each_workflow
def test_the_note_and_the_result_are_in_a_window_of_1280_by_720(name):
    workflow = read(name)
    (note,) = (node for node in workflow["nodes"] if node["type"] == NOTE)
    result = next(node for node in workflow["nodes"] if node["type"] in ("SaveVideo", "PermaVidExportShot"))
    scale, (x, y) = workflow["extra"]["ds"]["scale"], workflow["extra"]["ds"]["offset"]
    for left, top, right, bottom in map(box, (note, result)):
        assert (
            60 < (left + x) * scale < (right + x) * scale < 1280
            and 100 < (top + y) * scale < (bottom + y) * scale < 720
        )
    assert "download" in note["widgets_values"][0].lower() and "output/" in note["widgets_values"][0]


def test_replacing_the_group_of_any_model_leaves_the_depth_model():
    workflow = read("7_any_model")
    (x, y, width, height) = next(one["bounding"] for one in workflow["groups"] if one["title"].startswith("Your model"))
    inside = [node for node in workflow["nodes"] if x < node["pos"][0] < x + width and y < node["pos"][1] < y + height]
    assert inside and not [node for node in inside if node["type"].startswith("PermaVid")]


@each_workflow
def test_every_model_file_has_a_download_link(name):
    for node in read(name)["nodes"]:
        files = [value for value in node["widgets_values"] if str(value).endswith((".safetensors", ".pth"))]
        models = node["properties"].get("models", [])
        assert [model["name"] for model in models] == files
        for model in models:
            assert model["url"].startswith("https://huggingface.co/")
            assert model["url"].endswith(f"/{model['name']}")
