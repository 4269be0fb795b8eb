// Files by button and by drop, through ComfyUI's own upload, for each input that lists its `permavid_upload` endings.

import { app } from "../../../scripts/app.js";
import { html } from "../dom.js";
import { addButton, choose, complain, request, widgetOf } from "./host.js";

const FOLDER = "permavid";
const AT_ONCE = 4;

/** `onUpload(node)` is called once the node has a new file. */
export function addUploads(node, onUpload) {
  const { required, optional } = node.constructor.nodeData.input;
  for (const [name, [, options]] of Object.entries({ ...required, ...optional })) {
    const accept = options?.permavid_upload;
    if (!accept) continue;
    const use = async (files) => {
      const show = (done) => relabel(node, button, `uploading ${done} of ${files.length}…`);
      const value = await upload(files, options.permavid_folder, show).finally(() => relabel(node, button, button.name));
      const widget = widgetOf(node, name);
      if (!widget.options.values.includes(value)) widget.options.values.push(value);
      choose(node, { [name]: value });
      onUpload(node);
    };
    const picker = (kind) => () => pickFiles({ accept, [kind]: "" }).then(use).catch(notUploaded);
    const button = addButton(node, "upload files", picker("multiple"));
    if (String(accept) !== ".zip") addButton(node, "upload a folder", picker("webkitdirectory"));
    takeDrops(node, accept, use);
  }
}

/** Each is a `{ file, path }`. It stays pending if the user cancels. */
export function pickFiles({ accept, ...attributes }) {
  const input = html("input", { type: "file", accept: accept.join(), ...attributes });
  const picked = new Promise((resolve) => input.addEventListener("change", resolve));
  input.click();
  const named = (file) => ({ file, path: file.webkitRelativePath || file.name });
  return picked.then(() => wanted([...input.files].map(named), accept));
}

/** Files and folders that are dropped on the node go to `use`. */
export function takeDrops(node, accept, use) {
  node.onDragOver = (event) => event.dataTransfer.types.includes("Files");
  node.onDragDrop = (event) => {
    if (!node.onDragOver(event)) return false;
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    Promise.all(items.map((item) => filesIn(item.webkitGetAsEntry(), item.getAsFile())))
      .then((found) => use(wanted(found.flat(), accept)))
      .catch(notUploaded);
    return true;
  };
}

/** The canvas doesn't see a drag over a node's text boxes and other elements, so ComfyUI is told which node that is. */
export function dragOverElement(event) {
  if (!event.target.closest?.(".dom-widget")) return;
  const node = app.canvas.graph.nodes.find(({ widgets }) => widgets?.some(({ element }) => element?.contains(event.target)));
  if (!node?.comfyClass?.startsWith("PermaVid") || !node.onDragOver?.(event)) return;
  event.preventDefault();
  app.dragOverNode = node;
}

/** The name under input/ of one file, or of a new folder that holds several. Nothing is replaced. */
export async function upload(files, parent = FOLDER, onProgress = () => {}) {
  const [top] = files[0].path.split("/");
  if (files.length === 1 && top === files[0].path) return send(files[0].file, parent);
  const folder = `${parent}/${top.replace(/\.[^.]*$/, "")}_${Date.now().toString(36)}`;
  const skipped = files.every(({ path }) => path.startsWith(`${top}/`)) ? 1 : 0;
  const waiting = files.values();
  let done = 0;
  const work = async () => {
    for (const { file, path } of waiting) {
      await send(file, [folder, ...path.split("/").slice(skipped, -1)].join("/"));
      onProgress(++done);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return `${folder}/`;
}

export function notUploaded(error) {
  complain("Nothing was uploaded", error);
}

async function send(file, subfolder) {
  const body = new FormData();
  body.append("image", file, file.name);
  body.append("subfolder", subfolder);
  const response = await request("/upload/image", { method: "POST", body }).catch((error) => {
    const hint = /body size|too large/i.test(error.message) ? " Start ComfyUI with a larger --max-upload-size." : "";
    throw new Error(`${file.name}: ${error.message}${hint}`);
  });
  return `${subfolder}/${(await response.json()).name}`;
}

function wanted(files, accept) {
  const fits = ({ file: { name } }) => !name.startsWith(".") && accept.some((end) => name.toLowerCase().endsWith(end));
  if (!files.some(fits)) throw new Error(`This takes files that end in ${accept.join(", ")}.`);
  return files.filter(fits);
}

/** A file that comes from another page has no `entry`. */
async function filesIn(entry, file) {
  if (!entry) return [{ file, path: file.name }];
  if (entry.isFile) return [{ file: await new Promise((...ends) => entry.file(...ends)), path: entry.fullPath.slice(1) }];
  const [reader, found] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) found.push(...some);
  return (await Promise.all(found.map((one) => filesIn(one)))).flat();
}

function relabel(node, widget, label) {
  widget.label = label;
  node.setDirtyCanvas(true);
}
