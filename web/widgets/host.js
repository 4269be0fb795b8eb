// What the widgets need of ComfyUI.

import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";

let widgetsMade = 0;
const refreshers = new WeakMap();

/** The answer to a request, or an error with the server's own words. */
export async function request(route, options) {
  const response = await api.fetchApi(route, options);
  if (!response.ok) throw new Error((await response.text()) || response.statusText);
  return response;
}

/** Asks one of the routes in nodes/host/routes.py. */
export async function ask(route, question) {
  return (await request(`/permavid/${route}`, { method: "POST", body: JSON.stringify(question) })).json();
}

export function address(route, query) {
  return api.apiURL(`${route}?${new URLSearchParams(query)}`);
}

export function complain(summary, error) {
  app.extensionManager.toast.add({ severity: "error", summary, detail: error.message });
}

/**
 * Each widget gets a type of its own. An undo builds every node anew, and the Vue renderer keeps showing the old element
 * of a widget whose name and type are the same. The properties panel can't show an element, and would set its width.
 */
export function addElement(node, name, element, options) {
  element.addEventListener("wheel", zoomGraph);
  const settings = { hideOnZoom: false, hideInPanel: true, ...options };
  return node.addDOMWidget(name, `permavid_${++widgetsMade}`, element, settings);
}

/** For a widget that holds no value. */
export function unsaved(widget) {
  widget.serialize = widget.options.serialize = false;
  return widget;
}

export function addButton(node, name, onClick) {
  return unsaved(node.addWidget("button", name, null, onClick));
}

export function widgetOf(node, name) {
  return node.widgets?.find((widget) => widget.name === name);
}

/** Sets widgets, by name, as the user would. */
export function choose(node, values) {
  for (const [name, value] of Object.entries(values)) {
    const widget = widgetOf(node, name);
    widget.value = value;
    widget.callback?.(value);
  }
  node.setDirtyCanvas(true);
  record(node);
}

/**
 * Puts a change to a node into the workflow's draft and undo list. ComfyUI does that only on its own events.
 *
 * A late answer, a timer or a blur may come after the node's workflow was left. The graph is then empty or another one,
 * while ComfyUI may still take it for that workflow's, so nothing must be recorded.
 */
export function record(node) {
  if (app.canvas.graph.getNodeById(node.id) !== node) return;
  app.canvas.emitBeforeChange();
  app.canvas.emitAfterChange();
}

/**
 * Nodes grow to show a result, and some shrink when an undo loads them. At the next key or click ComfyUI would record
 * that as the user's change: it empties its redo list, and adds a step of undo that seems to do nothing. A user's own
 * resizing is recorded when the button is let go, so the sizes at the start of a gesture belong to the recorded state.
 */
export function acceptSizes(event) {
  const state = app.extensionManager.workflow.activeWorkflow?.activeState;
  const dragging = event.type === "keydown" && document.body.matches(":active");
  if (!state || dragging) return;
  const nodes = [state, ...(state.definitions?.subgraphs ?? [])].flatMap((saved) => {
    const graph = saved === state ? app.rootGraph : app.rootGraph.subgraphs.get(saved.id);
    return saved.nodes.map((one) => [graph?.getNodeById(one.id), one]);
  });
  if (!nodes.some(([node]) => node?.comfyClass?.startsWith("PermaVid"))) return;
  for (const [node, saved] of nodes) if (node) saved.size = [...node.size];
}

/** Has `refresh` called when the node changes, and by `refreshAll`. */
export function refreshWithGraph(node, refresh) {
  refreshers.set(node, refresh);
  for (const event of ["onWidgetChanged", "onConnectionsChange"]) {
    const inherited = node[event];
    node[event] = (...details) => {
      inherited?.apply(node, details);
      queueMicrotask(refresh);
    };
  }
}

export function refreshAll() {
  for (const node of app.canvas.graph.nodes) refreshers.get(node)?.();
}

/** Listens on the window, since the Vue renderer takes the wheel before it reaches a node. */
export function keepScrolling(event) {
  const box = !event.ctrlKey && event.target.closest?.(".pv-scrolls");
  if (!box || (box.scrollHeight <= box.clientHeight && box.scrollWidth <= box.clientWidth)) return;
  if (box.scrollHeight <= box.clientHeight) box.scrollLeft += event.deltaY;
  event.stopPropagation();
}

function zoomGraph(event) {
  if (event.defaultPrevented) return;
  event.preventDefault();
  app.canvas.processMouseWheel(event);
}
