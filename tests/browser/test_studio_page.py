"""The real frontend. These are in one file so that they share a server, and each page serves all of them."""

import json
import os
import re
import shutil
from collections import namedtuple
from itertools import combinations, count

import numpy as np
import pytest
from playwright.sync_api import expect
from support.comfy_rig import Counter, Rig
from support.comfy_server import shared_server
from support.studio_clip import SIZE, write_clip
from support.studio_editor import Editor
from support.studio_page import NEWEST_FRONTEND, Studio, chromium, newest_frontend
from support.workflow_files import NAMES, NOTE, ids_of, prompt_of, read

from permavid import World
from permavid.demo import sample_world
from permavid.media.images import write_image
from permavid.media.video import write_video
from permavid.scenes import sample_scene
from permavid.scenes.generator import SceneGenerator
from permavid.story import tell

pytestmark = [pytest.mark.browser, pytest.mark.comfyui]

Page = namedtuple("Page", "vue_nodes newest templates")
PAGES = {
    "classic": Page(vue_nodes=False, newest=False, templates=NAMES),
    "vue": Page(vue_nodes=True, newest=False, templates=NAMES),
    "newest-classic": Page(vue_nodes=False, newest=True, templates=NAMES[1::2]),
}
if "COMFYUI_FRONTEND" in os.environ:
    PAGES["newest-vue"] = Page(vue_nodes=True, newest=True, templates=NAMES[::2])
SAMPLE, FIRST, EDIT, SECOND, VIDEO, SAVE_WORLD = "2", "4", "6", "9", "11", "13"
"""Nodes of the no-download workflow."""
MARKUP = '<img src=x onerror="window.injected=1"><b>snow</b>'
SEEDS = count(1)
"""A new one keeps a run out of the cache that an earlier page filled."""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module", params=PAGES)
def kind(request):
    return PAGES[request.param]


@pytest.fixture(scope="module")
def opened(kind, browser):
    vue_nodes, newest, _ = kind
    studio = Studio(browser, shared_server(), vue_nodes, newest_frontend() if newest else None)
    assert (studio.page.evaluate("__COMFYUI_FRONTEND_VERSION__") == NEWEST_FRONTEND) == newest
    assert studio.page.evaluate("LiteGraph.vueNodesMode") == vue_nodes
    yield studio
    studio.page.close()


@pytest.fixture
def studio(opened, request):
    opened.errors.clear()
    failures = request.session.testsfailed
    yield opened
    if request.session.testsfailed > failures:
        opened.reload()  # A dialog that the test left open would fail all later ones.
    assert opened.errors == opened.outside == []


@pytest.fixture
def both(studio, kind):
    """For what the host's own frontend shows well enough, in its two renderers."""
    if kind.newest and "COMFYUI_FRONTEND" not in os.environ:
        pytest.skip("COMFYUI_FRONTEND runs this on a later frontend")
    return studio


def sample(studio, size=(96, 64)):
    """The two editors of the no-download workflow, at a small size, with short moves, and with nothing cached."""
    workflow = read("1_no_download_preview")
    nodes = {str(node["id"]): node for node in workflow["nodes"]}
    nodes[SAMPLE]["widgets_values"], nodes[SAVE_WORLD]["mode"] = list(size), 0
    for script in (nodes[FIRST], nodes[SECOND]):
        text, frames, _, *rest = script["widgets_values"]
        script["widgets_values"] = [re.sub(r"\d+ frames", "5 frames", text), frames, next(SEEDS), *rest]
    studio.load(workflow)
    return Editor(studio, FIRST), Editor(studio, SECOND)


def graph_of(studio, graph):
    """Opens a prompt as a workflow, with its nodes well apart."""
    studio.page.evaluate(
        """async (prompt) => {
            await app.loadApiJson(prompt, "graph");
            app.graph.nodes.forEach((node, number) => (node.pos = [900 * number, 0]));
        }""",
        graph,
    )


def saved_world(studio):
    return World.load(studio.server.base / studio.page.evaluate("(id) => app.nodeOutputs[id].text[0]", SAVE_WORLD))


def overlaps(studio):
    """The titles of nodes that cover each other, at the sizes that the renderer gave them."""
    boxes = studio.page.evaluate(
        """() => app.graph.nodes.map(({ title, pos, size }) =>
            [title, ...pos, pos[0] + size[0], pos[1] + size[1] + LiteGraph.NODE_TITLE_HEIGHT])"""
    )
    return [
        (one[0], other[0])
        for one, other in combinations(boxes, 2)
        if one[1] < other[3] and other[1] < one[3] and one[2] < other[4] and other[2] < one[4]
    ]


def test_every_workflow_opens_whole_from_the_template_browser_with_a_readable_note(studio, kind):
    for name in kind.templates:
        studio.open_template(name)
        sent = studio.prompt()
        for node_id in ids_of(sent, "PermaVidLoadWorld"):
            sent[node_id]["inputs"]["name"] = ""  # It picks the newest world, if there is one.
        assert sent == prompt_of(read(name), studio.server.schemas), name
        assert overlaps(studio) == [], name
        heading = next(node for node in read(name)["nodes"] if node["type"] == NOTE)["widgets_values"][0].split("\n")[0]
        expect(studio.page.get_by_role("heading", name=heading.lstrip("# "))).to_be_in_viewport()
        assert not studio.page.evaluate("app.canvas.low_quality"), name


def test_keys_write_the_script_only_while_the_editor_has_the_focus(studio):
    script, _ = sample(studio)
    script.write("")
    script.steer("w", "w", "ArrowLeft", "Shift+R", "d", "Backspace")
    script.holds(steered := "smooth\nforward 2 for 33 frames\nrise 0.5 and turn left 15 for 17 frames")
    expect(script.length).to_contain_text("49 frames · 3.1 s")
    expect(script[".pv-map .pv-join"]).to_have_count(1)  # The short move shares a chunk.
    studio.press("Control+z")
    script.holds(f"{steered}\nstrafe right 1 for 17 frames")
    studio.press("Control+Shift+z", "Escape", "s", "ArrowUp")
    script.holds(steered)

    script.write("hold")
    script.steer("x", "m", "g", "3", "5", "Escape", "p", *"fog", "Escape", "t")
    script[".pv-viewfinder"].click()
    studio.press("l")
    *lines, aim, loop = script.sent.split("\n")
    assert lines == ["hold", "zoom in 1.25 for 17 frames", "smooth", "lens 35", "prompt: fog"]
    assert aim.startswith("look at") and [*map(float, aim.split()[2:4])] == pytest.approx([0.5, 0.5], abs=0.03)
    assert loop == "loop for 49 frames"


def test_the_text_on_screen_is_what_runs_after_the_graphs_undo_and_a_change_of_tabs(studio):
    script, _ = sample(studio)
    before = script.sent
    script.steer("w")
    script.holds(f"{before}\nforward 1 for 17 frames")
    script.box.evaluate("(box) => box.addEventListener('input', () => (window.undoneTwice = true))")
    studio.press("Escape")
    studio.travel("Control+z")
    script.holds(before)
    assert not studio.page.evaluate("window.undoneTwice"), "The browser's undo came on top of ComfyUI's."
    script.steer("d")
    script.holds(steered := f"{before}\nstrafe right 1 for 17 frames")
    studio.leave_and_return()
    script.holds(steered)


def test_undo_stays_in_its_own_editor(both):
    one, other = sample(both)
    before = other.sent
    one.write("")
    both.press(*"turn left 45")
    other.steer("Enter", "Control+z")
    other.holds(before)
    other.steer("w")
    other.holds(f"{before}\nforward 1 for 17 frames")
    other.box.focus()
    both.press("Control+z")
    other.holds(before)
    one.holds("turn left 45")


def test_a_prompt_is_typed_at_once_after_enter_however_slow_the_server(both):
    script, _ = sample(both)
    script.write("hold")
    with both.slow_server():
        script.steer("w", "Enter", *"sand", "Escape", "h")
        expect(script.box).to_have_value("hold\nedit: sand")
    script.holds(typed := "hold\nforward 1 for 17 frames\nedit: sand\nhold for 17 frames")
    expect(script.message).to_contain_text("Connect an editor")
    both.press("Enter", "Escape")
    script.holds(typed)
    script.write("forwad")
    script.steer("Enter", *"fog")
    script.holds("forwad\nedit: fog")
    both.press("Escape", "Backspace")
    script.holds("forwad")


def test_keys_keep_their_order_in_an_empty_script_and_a_save_waits_for_them(both):
    script, _ = sample(both)
    script.write("")
    both.page.evaluate(
        """() => {
            const save = app.extensionManager.command.commands.find(({ id }) => id === "Comfy.SaveWorkflow");
            const real = save.function;
            save.function = () => ([window.saved, save.function] = [JSON.stringify(app.graph.serialize()), real]);
        }"""
    )
    with both.slow_server():
        script.steer("w", "ArrowLeft", "Enter", *"fog", "Escape", "h", "Control+s")
    script.holds("smooth\nforward 1 for 17 frames\nturn left 15 for 17 frames\nedit: fog\nhold for 17 frames")
    both.until("() => window.saved")
    assert "edit: fog\\nhold for 17 frames" in both.page.evaluate("window.saved")


def test_a_workflow_that_is_left_in_the_midst_of_typing_stays_whole(both):
    script, _ = sample(both)
    script.write("hold")
    both.press("x")
    left = both.page.evaluate_handle("app.extensionManager.workflow.activeWorkflow")
    both.load(read("2_block_a_shot"))
    nodes = left.evaluate("(workflow) => workflow.activeState.nodes")
    assert len(nodes) == len(read("1_no_download_preview")["nodes"]) and "holdx" in str(nodes)


def test_typing_is_undone_a_pause_at_a_time_in_the_box_and_on_the_canvas(both):
    script, _ = sample(both)
    script.write("hold")
    recorded = "(text) => JSON.stringify(app.extensionManager.workflow.activeWorkflow.activeState).includes(text)"
    for letter, text in (("", '"hold"'), ("1", '"hold1"'), ("7", '"hold17"')):
        both.press(*letter)
        both.until(recorded, text)
    both.press("Control+z")
    script.holds("hold1")
    both.press("Control+Shift+z", "3")
    both.click_canvas()
    for keys, text in (("Control+z", "hold17"), ("Control+Shift+z", "hold173")):
        both.travel(keys)
        script.holds(text)


def test_nodes_that_grow_to_show_results_add_no_step_of_undo_and_leave_redo_alone(both):
    script, _ = sample(both)
    before = script.sent
    script.steer("h")
    script.holds(after := f"{before}\nhold for 17 frames")
    both.run()
    expect(both.widget(SAVE_WORLD, ".pv-note")).to_contain_text("Saved")
    for keys, text in (("Control+z", before), ("Control+Shift+z", after)):
        both.look_at(FIRST)
        both.click_canvas()  # ComfyUI looks for changes after each click.
        both.travel(keys)
        script.holds(text)


def test_b_returns_to_the_start_unless_a_frame_is_clicked_on_the_timeline(both):
    script, _ = sample(both)
    script.write("forward 1 for 17 frames")
    expect(script.length).to_contain_text("17 frames")
    script[".pv-map .pv-join"].click(force=True)
    both.press("d", "d", "d", "b")
    assert script.sent.endswith("go back to frame 0 for 49 frames ease")
    expect(script.length).to_contain_text("113 frames")
    script[".pv-timeline"].click()
    both.press("c")
    assert script.sent.endswith("cut to frame 56")


def test_a_mistake_is_marked_in_place_and_markup_stays_text(both):
    script, _ = sample(both)
    script.write(f"w-9 # 🎥\nedit: {MARKUP}\n{MARKUP[-11:]}")
    expect(script["mark.pv-mistake"]).to_have_text([f"edit: {MARKUP}", "<b>snow</b>"])
    expect(script.message).to_contain_text("line 3, at '<b>snow</b>'")
    expect(script[".pv-map .pv-edit"]).to_have_count(1)
    assert script["img[src=x], b:text('snow')"].count() == 0
    assert both.page.evaluate("window.injected") is None

    script.write("\n".join(["hold"] * 25 + ["forwad"] + ["hold"] * 14))
    script.box.evaluate("(box) => (box.scrollTop = 0)")
    script.message.get_by_text("line 26").click()
    # Every answer draws the marks anew, so the mark is found and measured in one call.
    in_view = """(box) => {
        const marks = box.previousSibling;
        const [line, window] = [marks.querySelector(".pv-mistake"), box].map((one) => one.getBoundingClientRect());
        return box.scrollTop && box.scrollTop === marks.scrollTop && window.top < line.top && line.top < window.bottom;
    }"""
    both.until(in_view, script.box.element_handle())
    both.press("Escape", "Escape")
    script.box.hover()
    both.page.mouse.wheel(0, -2000)
    expect(script.box).to_have_js_property("scrollTop", 0)
    assert both.page.evaluate("app.canvas.ds.scale") == pytest.approx(0.6)


def test_a_click_counts_although_an_answer_arrives_between_its_press_and_its_release(both):
    script, _ = sample(both)

    def click_during_a_redraw(button):
        script.write("forward 1 for 21 frames\nforwad")
        expect(script.length).to_contain_text("21 frames")
        with both.slow_server():
            script.write("forward 1 for 29 frames\nforwad")
            button.hover()
            both.page.mouse.down()
        expect(script.length).to_contain_text("29 frames")
        both.page.mouse.up()
        expect(script[".pv-step"]).to_contain_text("29 frames")

    click_during_a_redraw(script.message.get_by_role("button"))
    assert script.box.evaluate("(box) => box.value.slice(box.selectionStart, box.selectionEnd)") == "forwad"
    click_during_a_redraw(script.button("↻ re-roll"))
    expect(script.box).to_have_value(re.compile(r"frames seed \d+"))


def test_the_map_follows_other_widgets_and_an_error_goes_with_its_cause(both):
    script, _ = sample(both)
    script.write("forward 1")
    for chunk_frames, part, text in ((17, script.length, "3 chunks"), (1, script.message, "at least 5")):
        both.set_widgets({script.id: {"chunk_frames": chunk_frames}})
        script.steer()
        expect(part).to_contain_text(text)
    both.set_widgets({script.id: {"chunk_frames": 17}})
    script.steer()
    expect(script.message).to_be_empty()


def test_the_properties_panel_leaves_the_editor_alone(studio):
    script, _ = sample(studio)
    script.steer()
    width = script.element.evaluate("(editor) => editor.offsetWidth")
    studio.page.evaluate("(id) => app.canvas.selectNode(app.graph.getNodeById(id))", script.id)
    studio.page.get_by_role("button", name="Toggle properties panel").click()
    panel = studio.page.get_by_test_id("properties-panel")
    expect(panel.get_by_text("chunk_frames", exact=True).first).to_be_visible()
    script.steer()
    studio.place(script.id)
    assert script.element.evaluate("(editor) => editor.offsetWidth") == width
    assert panel.get_by_text("script", exact=True).count() == 0
    panel.get_by_role("button", name="Toggle properties panel").click()


def test_what_is_drawn_is_run_and_results_outlast_a_change_of_tabs(studio):
    _, script = sample(studio)
    script.write("")
    ran = studio.run(script.button("Show the scene"))
    assert FIRST in ran and SECOND not in ran
    expect(script.button("Show the scene")).not_to_contain_class("pv-wanted")
    expect(script[".pv-viewfinder img"]).to_be_visible()
    script.write("orbit right 10 for 5 frames\ngo back to start for 5 frames")
    script.steer(*"qqqq")
    expect(script.length).to_contain_text("+72 frames")
    expect(script.message).to_contain_text("through a surface")
    expect(script[".pv-unseen polygon"]).to_have_attribute("points", re.compile(r",0\.[0-8]"))
    drawn = script.trail("pv-path")

    studio.set_widgets({SAVE_WORLD: {"name": "%date:yyyy%/%PermaVidSample.width%"}})
    studio.run()
    places = saved_world(studio).path.camera_to_world[12:, [0, 2], 3]
    np.testing.assert_allclose(drawn, places - places[0], atol=0.01)
    expect(script[".pv-step img"]).to_have_count(3)
    whole = "([map, count]) => map.querySelector('.pv-measured').points.length === count"
    studio.until(whole, [script.map.element_handle(), len(drawn)])
    np.testing.assert_allclose(script.trail("pv-measured"), drawn, atol=0.01)

    studio.look_at(VIDEO)
    player = studio.page.locator("video").first
    expect(player).to_have_js_property("videoWidth", 96)
    assert player.evaluate("(video) => video.duration") == pytest.approx((13 + 72) / 16, abs=0.01)
    assert overlaps(studio) == []
    studio.leave_and_return()
    expect(studio.widget(EDIT, ".pv-note")).to_contain_text("local")
    expect(studio.widget(SAVE_WORLD, ".pv-note")).to_contain_text(re.compile(r"output/permavid/\d{4}/96_"))


def test_a_step_is_rerolled_and_its_first_take_is_picked_again(both):
    graph = Rig(both.server)
    node = graph.script(graph.sample(), graph.wan(), "turn left 5 for 5 frames")
    graph.add("PermaVidView", world=node)
    graph_of(both, graph)
    script, done = Editor(both, node.id), Counter(both.server)
    both.run()
    script.button("↻ re-roll").click()
    expect(script.box).to_have_value(re.compile(r"seed \d+$"))
    both.run()
    expect(script[".pv-step img"]).to_have_count(2)
    expect(script[".pv-step b"]).to_have_text(["1", "2"])
    script.button("▶ view").click()
    large = both.page.locator(".pv-dialog")
    large.get_by_role("button", name="Take 1").click()
    expect(large.locator(".pv-before")).to_have_js_property("naturalWidth", 48)
    large.get_by_role("button", name="Use this take").click()
    script.holds("turn left 5 for 5 frames")
    both.run()
    assert done.chunks == 2


def test_the_world_is_found_through_a_bypass_and_subgraphs(both):
    graph = Rig(both.server)
    first = graph.script(graph.sample(), graph.preview(), "turn left 20")
    skipped = graph.script(first, graph.preview(), "forward 5")
    last = graph.script(skipped, graph.preview(), "orbit left 5")
    graph_of(both, graph)
    inner = """([first, skipped, last]) => {
        app.graph.getNodeById(skipped).mode = 4;
        const wrap = (id) => app.graph.convertToSubgraph(new Set([app.graph.getNodeById(id)]));
        const [, { subgraph }] = [first, last].map(wrap);
        app.canvas.openSubgraph(subgraph, app.graph.nodes.find((node) => node.subgraph === subgraph));
        return String(subgraph.nodes[0].id);
    }"""
    script = Editor(both, both.page.evaluate(inner, [first.id, skipped.id, last.id]))
    expect(script[".pv-readout"]).to_contain_text("frame 8")
    both.run(script.button("Show the scene"))
    expect(script[".pv-viewfinder img"]).to_be_visible()
    expect(script.message).to_be_empty()
    both.page.evaluate("app.extensionManager.command.execute('Comfy.Graph.ExitSubgraph')")
    both.until("() => app.canvas.graph.isRootGraph")


def test_a_scene_that_cannot_be_made_says_why(both):
    both.load(read("2_block_a_shot"))
    (model,), (node,) = (ids_of(both.prompt(), kind) for kind in ("PermaVidLoadDepthModel", "PermaVidRunScript"))
    both.set_widgets({model: {"model_name": "absent.pth"}})
    script = Editor(both, node)
    script.button("Show the scene").click()
    expect(script.message).to_contain_text("absent.pth")


def test_show_the_scene_comes_back_when_its_job_is_taken_off_the_queue(both):
    _, script = sample(both)
    both.page.evaluate(
        """() => {
            const { queuePrompt } = app.api;
            app.api.queuePrompt = async () => (app.api.queuePrompt = queuePrompt) && { prompt_id: "deleted" };
            window.refuse = queuePrompt;
        }"""
    )
    script.button("Show the scene").click()
    both.until("() => app.api.queuePrompt === window.refuse")
    expect(script.button("Show the scene")).to_be_enabled()


def test_a_user_goes_from_their_own_files_to_an_edited_video_and_a_report(both, tmp_path):
    """Nothing here is put on the server's disk by hand."""
    filmed, graph = (
        next(tell(sample_world((96, 64), None), "w-3-0.05", SceneGenerator(sample_scene()))),
        Rig(both.server),
    )
    (maps := tmp_path / "maps").mkdir()
    for frame in range(len(filmed)):
        np.save(maps / f"{frame}.npy", filmed.memory.depth(frame))
    write_video(tmp_path / "my clip.mp4", filmed.frames(), 16)
    filmed.path.save(tmp_path / "poses.txt")
    depth, camera = graph.add("PermaVidLoadDepth"), graph.add("PermaVidLoadCamera")
    footage = graph.add("PermaVidFootage", depth=depth, path=camera)
    view = graph.add("PermaVidView", world=footage)
    graph_of(both, graph)
    both.drop(depth.id, maps)
    both.drop(footage.id, tmp_path / "my clip.mp4", on=both.widget(footage.id, "textarea"))
    both.choose_files(camera.id, "upload files", tmp_path / "poses.txt")
    named = """(ids) => ids.map((id) => app.graph.getNodeById(id).widgets.find(({ name }) => name === "file").value)
        .every((file, number) => file?.includes(["maps_", "my clip", "poses"][number]))"""
    both.until(named, [depth.id, footage.id, camera.id])

    for frame in (0, -1):  # Nothing has run before the first, and the second must not open the first one's picture.
        both.set_widgets({view.id: {"frame": frame}})
        both.click(view.id, "paint or mask")
        painter = both.page.get_by_role("dialog")
        expect(painter).to_contain_text("96x64")
        painter.get_by_test_id("pointer-zone").click()
        painter.get_by_role("button", name="Save").click()
        painter.wait_for(state="hidden")
        assert both.prompt()[view.id]["inputs"]["image"]

    graph.update(both.prompt())
    blue = graph.add("EmptyImage", width=96, height=64, color=0xFF)
    painted = graph.add("ImageCompositeMasked", destination=view, source=blue, mask=view[5])
    edit = graph.add("PermaVidEdit", world=footage, image=painted, mask=view[5])
    world = graph.script(edit, graph.preview(), "turn left 20, turn right 20")
    save, report = (graph.add(kind, world=world) for kind in ("PermaVidSaveWorld", "PermaVidEvaluate"))
    graph_of(both, graph)
    both.run()
    note = both.widget(report.id, ".pv-note")
    assert len(note.locator("pre").inner_text().splitlines()) > 5
    note.get_by_role("button", name="Open the report").click()
    expect(both.page.frame_locator(".pv-dialog iframe").get_by_role("row", name="View recall PSNR")).to_contain_text(
        "dB"
    )
    both.press("Escape")
    assert note.evaluate("(note) => note.scrollWidth <= note.clientWidth")
    with both.page.expect_download() as download:
        both.widget(save.id, ".pv-note").get_by_text("Download").click()
    shutil.unpack_archive(download.value.path(), tmp_path / "download", "zip")
    (folder,) = (tmp_path / "download").iterdir()
    assert tuple(World.load(folder).view[32, 48]) == pytest.approx((0, 0, 255), abs=10)

    pictures = "(id) => app.graph.getNodeById(id).imgs?.length"
    both.look_at(report.id)
    both.until(pictures, report.id)
    both.set_widgets({world.id: {"script": "turn left 20"}})
    both.page.evaluate("(id) => (app.graph.getNodeById(id).mode = 2)", save.id)
    both.run()
    assert not both.page.evaluate(pictures, report.id)

    loading = Rig(both.server)
    loading.add("PermaVidView", world=loading.add("PermaVidLoadWorld", name=""))
    graph_of(both, loading)
    newest = both.widget("1", ".pv-worlds").get_by_role("button").first
    expect(newest).to_contain_text(f"{folder.name} [output]11 frames · 0.7 s")
    expect(newest.locator("img")).to_have_js_property("naturalWidth", 96)
    assert folder.name in both.prompt()["1"]["inputs"]["name"]
    download.value.save_as(tmp_path / "my world.zip")
    both.drop("1", tmp_path / "my world.zip")
    both.until("() => app.graph.getNodeById(1).widgets[0].value.endsWith('.zip')")
    both.run()


def test_a_thing_is_painted_out_of_a_dropped_clip_by_eye(both, tmp_path):
    clip, depth, remove, replay, export = "7", "8", "10", "11", "12"
    write_clip(tmp_path / "clip.mp4", tmp_path / "clip.npy")
    both.load(read("9_clean_plate"))
    both.page.evaluate("(id) => void app.graph.getNodeById(9).connect(0, app.graph.getNodeById(id), 1)", replay)
    both.drop(depth, tmp_path / "clip.npy")
    both.until("(id) => app.graph.getNodeById(id).widgets[0].value", depth)
    both.drop(clip, tmp_path / "clip.mp4")
    player = both.widget(remove, ".pv-player")
    expect(player).to_contain_text("frame 0 of 0–4")
    player.get_by_label("Frame").press("ArrowRight")
    expect(player).to_contain_text("frame 1 of")
    player.get_by_role("button", name="paint").click()
    player.locator(".pv-picker").click()
    expect(player.locator(".pv-masks")).to_have_js_property("naturalWidth", SIZE[0])
    picked = both.prompt()[remove]["inputs"]
    assert picked["frame"] == 1 and json.loads(picked["strokes"])[0][1][0] == pytest.approx([0.5, 0.5], abs=0.02)
    both.run()
    expect(player.locator(".pv-after")).to_be_visible()
    player.get_by_role("separator").drag_to(player.locator(".pv-picker"))
    assert float(player.locator(".pv-screen").evaluate("(e) => parseFloat(e.style.getPropertyValue('--pv-wipe'))")) > 40
    expect(both.widget(export, ".pv-note")).to_contain_text("Download")


def test_a_picture_that_is_dropped_on_the_editor_becomes_an_edit(both, tmp_path):
    script, _ = sample(both)
    script.write("hold\nedit: image=absent.png")
    expect(script.message).to_contain_text("no file 'absent.png'")
    script.steer("Backspace")
    write_image(file := tmp_path / f"dusk {next(SEEDS)}.png", np.zeros((64, 96, 3), np.uint8))
    both.drop(script.id, file, on=script.map)
    script.holds(f'hold\nedit: image="permavid/{file.name}"')
    expect(script.message).to_be_empty()


def test_typing_outlasts_a_reload(both, kind):
    """The last test on its page, since it leaves a draft."""
    both.page.evaluate("app.extensionManager.setting.set('Comfy.Workflow.Persist', true)")
    script, _ = sample(both)
    script.write("")
    both.press(*"rise 1.25", "Escape")
    # A later frontend writes its draft as the page goes. The host's own does so only after a pause.
    drafts = "[app.extensionManager.workflow.activeWorkflow.activeState]" if kind.newest else "localStorage"
    both.until(f"() => JSON.stringify(Object.values({drafts})).includes('rise 1.25')")
    both.reload()
    both.until("(id) => Boolean(app.graph.getNodeById(id)?.type.startsWith('PermaVid'))", FIRST)
    script.holds("rise 1.25")
