"""ComfyUI's frontend in Chromium, used as a person would use it."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from filelock import FileLock
from playwright.sync_api import expect, sync_playwright
from support.comfy_server import PACK_FOLDER
from support.comfy_source import ROOT

NEWEST_FRONTEND = os.environ.get("COMFYUI_FRONTEND", "1.62.3")
QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
SETTINGS = {
    "Comfy.TutorialCompleted": True,
    "Comfy.Workflow.Persist": False,
    "Comfy.Minimap.Visible": False,
    "Comfy.Graph.CanvasInfo": False,
    "Comfy.EnableTooltips": False,
    "LiteGraph.Canvas.MaximumFps": 5,
}
STILL = "* { animation: none !important; transition: none !important; backdrop-filter: none !important }"
"""Without a GPU, these take most of a test's time."""
PATIENCE_MS = 120_000
OF_NODE = """{
    queryAll: (_, id) =>
        (window.app.canvas.graph.getNodeById(id)?.widgets ?? []).flatMap((one) => one.element?.parentElement ?? []),
}"""
"""A selector for the boxes around a node's elements, which the classic renderer keeps apart from the node."""


def give_up(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or give_up("chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE_MS / 4)
    with sync_playwright() as playwright:
        playwright.selectors.register("of-node", OF_NODE)
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET.split(), "--disable-gpu"])


def newest_frontend():
    """The files of a later frontend than the host's own, fetched into .cache/."""
    folder = ROOT / ".cache" / f"frontend-{NEWEST_FRONTEND}"
    folder.parent.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as fetched:
        if not folder.is_dir():
            options = ["--no-deps", "--target", fetched, f"comfyui-frontend-package=={NEWEST_FRONTEND}"]
            pip = subprocess.run([sys.executable, "-m", "pip", "install", *options], capture_output=True, text=True)
            if pip.returncode:
                give_up(f"Frontend {NEWEST_FRONTEND} could not be fetched.\n{pip.stderr[-1000:]}")
            Path(fetched, "comfyui_frontend_package", "static").rename(folder)
    return folder


class Studio:
    """One page. `errors` collects uncaught exceptions, and `outside` every request that was not for the server.

    The files in `frontend` replace the server's own, which saves starting a second server.
    """

    def __init__(self, browser, server, vue_nodes, frontend=None, size=(1024, 640)):
        self.server, self.errors, self.outside = server, [], []
        self._empty_places = cycle([(80, 300), (80, 350)])
        server.post("/api/settings", SETTINGS | {"Comfy.VueNodes.Enabled": vue_nodes}).raise_for_status()
        self.page = browser.new_page(viewport={"width": size[0], "height": size[1]}, reduced_motion="reduce")
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        if frontend:
            self._serve(frontend)
        self.page.route(lambda url: not url.startswith(server.url), self._refuse)
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(server.url)
        self._settle()

    def reload(self):
        self.page.reload()
        self._settle()

    def _settle(self):
        self.page.wait_for_function("Boolean(window.app?.extensionManager?.workflow.activeWorkflow)", polling=200)
        self.page.locator("#splash-loader").wait_for(state="hidden")
        # Playwright's `add_style_tag` fails if the page's content policy happens to block any request meanwhile.
        add = "css => document.head.append(Object.assign(document.createElement('style'), {textContent: css}))"
        self.page.evaluate(add, STILL)

    def _serve(self, frontend):
        def file(url):
            return frontend / (urlsplit(url).path.lstrip("/") or "index.html")

        def answer(route):
            route.fulfill(path=file(route.request.url), headers={"Content-Security-Policy": policy})

        policy = self.server.http.get(self.server.url).headers["Content-Security-Policy"]
        self.page.context.grant_permissions(["local-network-access"])
        self.page.route(lambda url: file(url).is_file(), answer)

    def _refuse(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def open_template(self, name):
        self.page.evaluate("app.extensionManager.command.execute('Comfy.BrowseTemplates')")
        dialog = self.page.get_by_role("dialog")
        dialog.get_by_role("button", name=PACK_FOLDER).first.click()
        card = self.page.get_by_test_id(f"template-workflow-{name}")
        card.scroll_into_view_if_needed()
        expect(card.locator("img").first).not_to_have_js_property("naturalWidth", 0)
        card.click()
        dialog.wait_for(state="hidden")
        active = "name => app.extensionManager.workflow.activeWorkflow.filename.startsWith(name)"
        self.page.wait_for_function(active, arg=name, polling=100)

    def load(self, workflow):
        self.page.evaluate("async (workflow) => void (await app.loadGraphData(workflow))", workflow)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click_canvas(self):
        """Never twice running at one place, where a quick second click would open ComfyUI's search for nodes."""
        self.page.mouse.click(*next(self._empty_places))

    def until(self, condition, argument=None):
        self.page.wait_for_function(condition, arg=argument, polling=100)

    def travel(self, keys):
        """Undo or redo on the canvas, and wait until ComfyUI has built the graph anew."""
        node = self.page.evaluate_handle("app.graph.nodes[0]")
        self.press(keys)
        built = """(node) => app.graph.nodes[0] !== node
            && !app.extensionManager.workflow.activeWorkflow.changeTracker._restoringState"""
        self.until(built, node)

    def leave_and_return(self):
        """To a new tab and back."""
        name = self.page.evaluate("app.extensionManager.workflow.activeWorkflow.filename")
        self.page.evaluate("app.extensionManager.command.execute('Comfy.NewBlankWorkflow')")
        self.until("() => !app.graph.nodes.length")
        self.page.locator(".workflow-tab").get_by_text(name, exact=True).click()
        self.page.mouse.move(80, 300)  # A pointer that rests on a tab opens its preview, which covers the nodes.
        self.until("(name) => app.extensionManager.workflow.activeWorkflow.filename === name", name)

    @contextmanager
    def slow_server(self):
        """The editor gets no answer until the block ends."""
        self.page.evaluate(
            """() => {
                const { fetchApi } = app.api;
                const held = new Promise((release) => (window.release = release));
                held.then(() => (app.api.fetchApi = fetchApi));
                app.api.fetchApi = async (route, options) => {
                    if (route.startsWith("/permavid/")) await held;
                    return fetchApi.call(app.api, route, options);
                };
            }"""
        )
        try:
            yield
        finally:
            self.page.evaluate("release()")

    def prompt(self):
        """What Run would send."""
        prompt = self.page.evaluate("async () => (await app.graphToPrompt()).output")
        return {key: {"class_type": node["class_type"], "inputs": node["inputs"]} for key, node in prompt.items()}

    def set_widgets(self, changes):
        self.page.evaluate(
            """(changes) => Object.entries(changes).forEach(([id, values]) => app.canvas.graph.getNodeById(id).widgets
                ?.forEach((widget) => widget.name in values && (widget.value = values[widget.name])))""",
            changes,
        )

    def look_at(self, node_id, scale=0.6):
        """Put a node in the window's upper left, and wait for its elements, which move when the canvas is drawn."""
        self.page.evaluate(
            """async ([id, scale]) => {
                const [x, y] = app.canvas.graph.getNodeById(id).pos;
                Object.assign(app.canvas.ds, { scale, offset: [100 / scale - x, 110 / scale - y] });
                app.canvas.draw(true, true);
                await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
            }""",
            [node_id, scale],
        )

    def widget(self, node_id, selector):
        """The element that is on screen for a node, whether or not the node still owns it."""
        self.look_at(node_id)
        if self.page.evaluate("LiteGraph.vueNodesMode"):
            return self.page.locator(f'[data-node-id="{node_id}"] {selector}')
        return self.page.locator(f"of-node={node_id} >> {selector}")

    def click(self, node_id, button):
        """A classic button is drawn on the canvas."""
        self.look_at(node_id)
        if self.page.evaluate("LiteGraph.vueNodesMode"):
            self.page.locator(f'[data-node-id="{node_id}"]').get_by_role("button", name=button).click()
        else:
            self.page.mouse.click(*self.place(node_id, button))

    def choose_files(self, node_id, button, files):
        with self.page.expect_file_chooser() as chooser:
            self.click(node_id, button)
        chooser.value.set_files(files)

    def drop(self, node_id, *files, on=None):
        """As from the desktop, so that a folder arrives as one. They land on the title, or `on` an element."""
        self.look_at(node_id)
        (x, y), browser = self.place(node_id), self.page.context.new_cdp_session(self.page)
        if on:
            x, y = (on.bounding_box()[axis] + 20 for axis in "xy")
        data = {"items": [], "files": list(map(str, files)), "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            browser.send("Input.dispatchDragEvent", {"type": kind, "x": x, "y": y, "data": data})

    def place(self, node_id, widget=None):
        """In the window, once the canvas has been drawn: the middle of a node's title, or of a classic widget."""
        return self.page.evaluate(
            """async ([id, name]) => {
                app.canvas.draw(true, true);
                await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
                const node = app.canvas.graph.getNodeById(id);
                const y = name ? node.widgets.find((widget) => widget.name === name).y + 10 : -15;
                return app.canvasPosToClientPos([node.pos[0] + node.size[0] / 2, node.pos[1] + y]);
            }""",
            [node_id, widget],
        )

    def run(self, button=None):
        """Press Run or another button, and wait for the end. Returns the ids of the nodes that ran."""
        self.page.evaluate(
            """() => {
                const ran = [];
                app.api.addEventListener("executing", (event) => ran.push(event.detail));
                window.ending = Promise.race(["execution_success", "execution_error"].map((type) =>
                    new Promise((done) => app.api.addEventListener(type, (event) => done({ ...event.detail, ran })))));
                window.ending.then((ending) => (window.ending = ending));
            }"""
        )
        (button or self.page.get_by_test_id("queue-button")).click()
        ending = self.page.wait_for_function("window.ending.ran && window.ending", polling=200).json_value()
        assert "exception_message" not in ending, ending["exception_message"]
        return set(ending["ran"])
