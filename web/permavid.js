// The pack's extension: the camera editor, the player, and the widgets that bring files in and results out.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { html } from "./dom.js";
import { addEditor, waitForKeys } from "./widgets/camera.js";
import { addPlayer, PLAYERS, showNewClip } from "./widgets/footage.js";
import { acceptSizes, keepScrolling, refreshAll } from "./widgets/host.js";
import { dropOldPicture, expandName, showNote, showNotes } from "./widgets/notes.js";
import { addPainting } from "./widgets/painting.js";
import { addUploads, dragOverElement } from "./widgets/uploads.js";
import { addWorldList } from "./widgets/worlds.js";

const CHANGES = ["graphChanged", "executed", "execution_success", "execution_error", "execution_interrupted"];
/** Evaluate's table fits this many pixels. */
const TABLE_WIDTH = 620;

/** A template opens fitted to the window, where it is too small for any text to be drawn. Ours ask for their view. */
let openingView;

app.registerExtension({
  name: "PermaVid",
  getCustomWidgets: () => ({ PERMAVID_SCRIPT: addEditor }),
  setup() {
    document.head.append(html("link", { rel: "stylesheet", href: new URL("permavid.css", import.meta.url) }));
    window.addEventListener("wheel", keepScrolling, { capture: true });
    window.addEventListener("dragover", dragOverElement, { capture: true });
    for (const event of ["keydown", "click"]) window.addEventListener(event, waitForKeys, { capture: true });
    for (const event of ["keydown", "pointerdown"]) window.addEventListener(event, acceptSizes, { capture: true });
    for (const event of CHANGES) api.addEventListener(event, () => queueMicrotask(refreshAll));
  },
  nodeCreated(node) {
    if (!node.comfyClass?.startsWith("PermaVid")) return;
    addUploads(node, showNewClip);
    if (PLAYERS.includes(node.comfyClass)) addPlayer(node);
    if (node.constructor.nodeData.output_node) expandName(node);
    if (node.comfyClass === "PermaVidView") addPainting(node);
    if (node.comfyClass === "PermaVidLoadWorld") addWorldList(node);
    if (node.comfyClass === "PermaVidEvaluate") node.setSize([TABLE_WIDTH, node.size[1]]);
    const { onExecuted } = node;
    node.onExecuted = (output) => {
      onExecuted?.call(node, output);
      showNote(node, output);
      dropOldPicture(node, output);
    };
  },
  beforeConfigureGraph({ extra }) {
    openingView = extra?.permavid_opening_view && structuredClone(extra.ds);
    delete extra?.permavid_opening_view;
  },
  afterConfigureGraph() {
    if (openingView) Object.assign(app.canvas.ds, openingView);
    for (const node of app.canvas.graph.nodes) {
      const size = node.properties?.permavid_font_size;
      if (size) node.widgets?.[0]?.element?.style.setProperty("--comfy-textarea-font-size", `${size}px`);
    }
    refreshAll();
  },
  onNodeOutputsUpdated: showNotes,
});
