// What a node has to say after a run, with links to what it saved. It is drawn from the node's output, and so lasts.

import { app } from "../../../scripts/app.js";
import { applyTextReplacements } from "../../../scripts/utils.js";
import { html, replaceControls, showDialog } from "../dom.js";
import { addElement, address, complain, request, unsaved, widgetOf } from "./host.js";

const NAME = "permavid_note";
/** In pixels: a line's height, the room around the text, and a character's width. */
const [LINE, MARGINS, CHARACTER] = [16, 34, 6.2];
/** A longer text scrolls. */
const MOST_LINES = 4;

export function showNotes(outputs) {
  for (const graph of [app.rootGraph, ...app.rootGraph.subgraphs.values()]) {
    const ours = graph.nodes.filter((node) => node.comfyClass?.startsWith("PermaVid"));
    for (const node of ours) showNote(node, outputs[graph.isRootGraph ? node.id : `${graph.id}:${node.id}`]);
  }
}

export function showNote(node, output) {
  const { permavid_note: notes = [], permavid_table: tables = [], permavid_download: files = [] } = output ?? {};
  const warnings = output?.permavid_warning ?? [];
  const texts = [...warnings, ...notes, ...(output?.text ?? []).map((path) => `Saved ${path}`)];
  const widget = widgetOf(node, NAME) ?? (texts.length && addNote(node));
  if (!widget) return;
  const links = files.length ? [html("div", { class: "pv-links" }, ...files.flatMap(linksTo))] : [];
  const words = texts.map((text) => html("div", { class: warnings.includes(text) ? "pv-warning" : "" }, text));
  replaceControls(widget.element, ...links, ...words, ...tables.map((table) => html("pre", {}, table)));
  const wrapped = (text) => Math.ceil((text.length * CHARACTER) / (node.size[0] - MARGINS)) || 1;
  const rows = tables.flatMap((table) => table.split("\n"));
  const lines = [...texts.map((text) => Math.min(wrapped(text), MOST_LINES)), ...rows.map(wrapped)];
  const height = MARGINS + LINE * lines.reduce((sum, count) => sum + count, 1.5 * links.length);
  widget.computeSize = () => [0, height];
  widget.element.style.setProperty("--pv-height", `${height - 2 * widget.margin}px`);
  node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1])]);
  node.setDirtyCanvas(true);
}

/** ComfyUI leaves a node's last picture in place when a run gives none. */
export function dropOldPicture(node, output) {
  if (output?.images?.length !== 0) return;
  node.imgs = undefined;
  const preview = widgetOf(node, "$$canvas-image-preview");
  if (preview) node.removeWidget(preview);
}

/** `%date:yyyy-MM-dd%` and `%Node.widget%` in a name, as in Save Image's. */
export function expandName(node) {
  const widget = widgetOf(node, "name");
  if (widget) widget.serializeValue = () => applyTextReplacements(app, widget.value);
}

/** A widget that has a `computeLayoutSize` would take a share of the node's spare height from an editor or a player. */
function addNote(node) {
  const note = unsaved(addElement(node, NAME, html("div", { class: "pv-note pv-scrolls" })));
  return Object.assign(note, { computeLayoutSize: undefined });
}

function linksTo(name) {
  const download = html("a", { href: address("/permavid/download", { name }), download: "" }, "Download");
  if (!name.endsWith(".html")) return [download];
  const open = html("button", { type: "button" }, "Open the report");
  open.addEventListener("click", () => openReport(name).catch((error) => complain("No report", error)));
  return [open, download];
}

/** In a frame that can run nothing, since any file may have been put under that name. */
async function openReport(name) {
  const page = await (await request(`/permavid/download?${new URLSearchParams({ name })}`)).text();
  showDialog([], html("iframe", { sandbox: "", srcdoc: page, title: name }));
}
