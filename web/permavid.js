// Puts the camera editor on every input whose widget type is PERMAVID_SCRIPT.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { html } from "./editor/dom.js";
import { Editor } from "./editor/editor.js";
import { look } from "./editor/look.js";
import { surroundings } from "./editor/surroundings.js";

const MIN_WIDTH = 560;
const MIN_HEIGHT = 500;
const editors = new WeakMap();

async function ask(question) {
  const response = await api.fetchApi("/permavid/script", { method: "POST", body: JSON.stringify(question) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function refreshAll() {
  for (const node of app.canvas.graph.nodes) editors.get(node)?.refresh();
}

// The wheel zooms the graph, as it does over any other node, unless there is text to scroll.
function passWheel(event) {
  const { scrollHeight, clientHeight } = event.target;
  if (event.defaultPrevented || (event.target.matches("textarea") && scrollHeight > clientHeight)) return;
  event.preventDefault();
  app.canvas.processMouseWheel(event);
}

// ComfyUI updates a workflow's draft on its own mouse and key events, which end before the server has answered a key.
// Typing is left to those events, as in any text box, or each letter would take a step of the graph's undo.
function recorded(change) {
  app.canvas.emitBeforeChange();
  change();
  app.canvas.emitAfterChange();
}

function addEditor(node, name, [, options]) {
  const editor = new Editor(options.default ?? "", {
    ask,
    surroundings: () => surroundings(node, app.nodeOutputs),
    look: () => look(app, api, surroundings(node, app.nodeOutputs).origin).then(refreshAll),
    onChange: (text, typing) => (typing ? (widget.value = text) : recorded(() => (widget.value = text))),
  });
  const widget = node.addDOMWidget(name, "permavid_script", editor.element, {
    hideOnZoom: false,
    getMinHeight: () => MIN_HEIGHT,
    getValue: () => editor.text,
    setValue(text) {
      editor.text = String(text ?? "");
      queueMicrotask(refreshAll);
    },
  });
  // A run waits for any key press that the server hasn't answered yet.
  widget.serializeValue = () => editor.settled();
  editor.element.addEventListener("wheel", passWheel);
  editors.set(node, editor);
  return { widget, minWidth: MIN_WIDTH };
}

app.registerExtension({
  name: "PermaVid.CameraEditor",
  getCustomWidgets: () => ({ PERMAVID_SCRIPT: addEditor }),
  afterConfigureGraph: refreshAll,
  setup() {
    document.head.append(html("link", { rel: "stylesheet", href: new URL("editor/editor.css", import.meta.url) }));
    for (const event of ["graphChanged", "executed"]) api.addEventListener(event, () => queueMicrotask(refreshAll));
  },
});
