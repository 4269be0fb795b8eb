// The graph before a node, in a prompt's form. From it the server finds the worlds that those nodes have made.
//
// ComfyUI's own `graphToPrompt` won't do for each key press: it has other nodes' widgets upload and capture.

const [MUTED, BYPASSED] = [2, 4];

/** The nodes before some named ones, as `graph`, and the id that each of the named ones has in it. */
export function describe(nodes) {
  const ids = new Map();
  const idOf = (one) => ids.get(one) ?? ids.set(one, String(ids.size)).get(one);
  const named = Object.fromEntries(Object.entries(nodes).map(([name, node]) => [name, node && idOf(node)]));
  const graph = {};
  for (const [one, id] of ids) graph[id] = { class_type: one.type, inputs: inputsOf(one, idOf) };
  return { ...named, graph };
}

function inputsOf(node, idOf) {
  const widgets = (node.widgets ?? []).filter((widget) => widget.serialize !== false && widget.options?.serialize !== false);
  const inputs = Object.fromEntries(widgets.map((widget) => [widget.name, valueOf(widget)]));
  node.inputs.forEach(({ name }, slot) => {
    const from = source(node, slot);
    if (from) inputs[name] = from.node ? [idOf(from.node), from.slot] : from.value;
  });
  return inputs;
}

/** Null for a value that only becomes known when the prompt is queued. */
function valueOf(widget) {
  const settled = !widget.serializeValue || widget.element?.matches(".pv-editor");
  return settled && ["string", "number", "boolean"].includes(typeof widget.value) ? widget.value : null;
}

/** The `node` and `slot` that feed an input, through reroutes, bypasses and subgraphs; or a subgraph's own `value`. */
function source(node, slot, passed = new Set()) {
  // A virtual node, such as a Get node, may take its value from a link that is not its own.
  const relays = node.isVirtualNode && !node.isSubgraphNode();
  const link = node.graph && (relays ? node.getInputLink(slot) : node.graph.getLink(node.inputs[slot]?.link));
  return link && follow(node.graph, link, passed);
}

function follow(graph, link, passed) {
  if (passed.has(link)) return undefined;
  passed.add(link);
  const slot = link.origin_slot;
  if (link.originIsIoNode) {
    const host = hostOf(graph);
    const widget = host?.widgets?.find(({ name }) => name === host.inputs[slot].name);
    return host && (source(host, slot, passed) || (widget && { value: valueOf(widget) }));
  }
  const node = graph.getNodeById(link.origin_id);
  if (!node || node.mode === MUTED) return undefined;
  if (node.mode === BYPASSED) {
    const fits = (input) => input?.type === node.outputs[slot].type;
    return source(node, fits(node.inputs[slot]) ? slot : node.inputs.findIndex(fits), passed);
  }
  if (node.isSubgraphNode()) {
    const [inner] = node.subgraph.outputNode.slots[slot].getLinks();
    return inner && follow(node.subgraph, inner, passed);
  }
  return node.isVirtualNode ? source(node, slot, passed) : { node, slot };
}

function hostOf(subgraph) {
  const { rootGraph } = subgraph;
  return [rootGraph, ...rootGraph.subgraphs.values()].flatMap(({ nodes }) => nodes).find((node) => node.subgraph === subgraph);
}

/** A node's id in a prompt, which begins with those of the subgraphs around it. */
export function promptId(node) {
  return node.graph.isRootGraph ? String(node.id) : `${promptId(hostOf(node.graph))}:${node.id}`;
}

/** The nearest node of a type that this node's first output reaches. */
export function downstream(node, type) {
  const reached = new Set([node]);
  for (const at of reached) {
    if (at.type === type) return at;
    for (const next of (at.graph && at.getOutputNodes(0)) || []) reached.add(next);
  }
  return undefined;
}
