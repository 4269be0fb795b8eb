// Puts the camera editor on every input whose widget type is PERMAVID_SCRIPT.

import { Editor } from "../editor/editor.js";
import { describe, downstream } from "./graph.js";
import { addElement, ask, record, refreshWithGraph } from "./host.js";
import { pictureOf } from "./footage.js";
import { runUpTo } from "./running.js";
import { notUploaded, pickFiles, takeDrops, upload } from "./uploads.js";

const MIN_WIDTH = 600;
const MIN_HEIGHT = 600;
const PICTURES = [".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff"];
/** The nodes that work a Camera Script out in their own world. The editor draws it for the first that it reaches. */
const FOLLOWERS = ["PermaVidMove", "PermaVidRemember", "PermaVidWarp", "PermaVidCondition"];
/** Milliseconds after which a command goes ahead, though a key before it is still unanswered. */
const LONGEST_HOLD = 10_000;
/** The editors whose keys the server has yet to turn into text. */
const busy = new Set();

export function addEditor(node, name, [, options]) {
  const followers = node.type === "PermaVidCameraScript" ? FOLLOWERS : [];
  const move = () => followers.map((type) => downstream(node, type)).find(Boolean);
  const editor = new Editor(options.default ?? "", {
    ask,
    pictureOf,
    question: () => describe({ node, move: move() }),
    fps: () => downstream(node, "PermaVidVideo")?.widgets.find((widget) => widget.name === "fps").value,
    look: () => runUpTo(move(), node),
    pickPicture: () => pickFiles({ accept: PICTURES }).then(addPictures).catch(notUploaded),
    onBusy: (isBusy) => (isBusy ? busy.add(editor) : busy.delete(editor)),
    onChange: (text) => (widget.value = text),
    onPause: () => record(node),
  });
  const addPictures = async (files) => {
    for (const file of files) editor.press({ action: "picture", file: await upload([file]) });
  };
  const widget = addElement(node, name, editor.element, {
    getMinHeight: () => MIN_HEIGHT,
    getValue: () => editor.text,
    setValue: (text) => (editor.text = String(text ?? "")),
  });
  widget.serializeValue = () => editor.settled();
  if (node.comfyClass !== "PermaVidCameraScript") takeDrops(node, PICTURES, addPictures);
  refreshWithGraph(node, editor.refresh);
  return { widget, minWidth: MIN_WIDTH };
}

/** Holds back a shortcut or a click, such as Save or another tab, until the keys pressed before it are in the script. */
export function waitForKeys(event) {
  const inEditor = event.target.closest?.(".pv-editor");
  const command = event.type === "click" ? !inEditor : (event.ctrlKey || event.metaKey) && /^([a-xA-X]|Enter)$/.test(event.key);
  const typing = inEditor && /^[acvx]$/i.test(event.key ?? "");
  if (!busy.size || !event.isTrusted || !command || typing) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  const settled = Promise.all([...busy].map((editor) => editor.settled()));
  Promise.race([settled, new Promise((resolve) => setTimeout(resolve, LONGEST_HOLD))]).then(() =>
    event.target.dispatchEvent(new event.constructor(event.type, event)),
  );
}
