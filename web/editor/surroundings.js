// What the graph around a script says about it: where the camera has been, the chunk length and the frame rate.

const DEFAULT_FPS = 16;
const BYPASSED = 4;
const ONE_PICTURE = ["PermaVidStart", "PermaVidSample"];
const FRESH = { frames: 1, poses: [[1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]] };

/** `outputs` is what each node showed in the last run. The `question` holds fields of nodes/routes.py's. */
export function surroundings(node, outputs) {
  const { earlier, origin, fresh } = past(node);
  const sketch = outputs[origin?.id]?.permavid_sketch?.[0];
  const wholePath = node.type === "PermaVidCameraScript";
  const mover = wholePath ? downstream(node, "PermaVidMove") : node;
  const question = {
    frames: setting(node, "frames"),
    earlier,
    history: sketch ? { frames: sketch.frames, poses: sketch.poses } : fresh ? FRESH : null,
    chunk_frames: setting(mover, "chunk_frames"),
    whole_path: wholePath,
  };
  return { question, sketch, fps: setting(downstream(node, "PermaVidVideo"), "fps") || DEFAULT_FPS };
}

/** The scripts on the way back to the `origin` of the world, or to a move that is no script's. */
function past(node) {
  const earlier = [];
  const seen = new Set([node]);
  if (!isLinked(node, "world")) return { earlier, fresh: true };
  for (let at = source(node, "world"); at && !seen.has(at); at = source(at, "world")) {
    seen.add(at);
    if (!isLinked(at, "world")) return { earlier, origin: at, fresh: ONE_PICTURE.includes(at.type) };
    if (at.mode === BYPASSED || !(hasInput(at, "script") || hasInput(at, "path"))) continue;
    const scripted = hasInput(at, "path") ? source(at, "path") : at;
    const text = setting(scripted, "script");
    if (text === undefined) break;
    earlier.unshift({ text, frames: setting(scripted, "frames") });
  }
  return { earlier };
}

function hasInput(node, name) {
  return node.findInputSlot(name) >= 0;
}

function isLinked(node, name) {
  return hasInput(node, name) && node.isInputConnected(node.findInputSlot(name));
}

/** A widget's value, unless a link overrides it. */
function setting(node, name) {
  return node && !isLinked(node, name) ? node.widgets?.find((widget) => widget.name === name)?.value : undefined;
}

function source(node, name) {
  let found = isLinked(node, name) && node.getInputNode(node.findInputSlot(name));
  while (found?.type === "Reroute") found = found.getInputNode(0);
  return found || undefined;
}

/** The nearest node of a type that this node's first output reaches. */
function downstream(node, type) {
  const reached = new Set([node]);
  for (const at of reached) {
    if (at.type === type) return at;
    for (const next of (at.graph && at.getOutputNodes(0)) || []) reached.add(next);
  }
  return undefined;
}
