// Current View's buttons for ComfyUI's mask editor, which saves to the node's `image` widget.

import { app } from "../../../scripts/app.js";
import { addButton, choose, complain, widgetOf } from "./host.js";
import { runOutput } from "./running.js";

export function addPainting(node) {
  const failed = (error) => complain("Nothing to paint on", error);
  addButton(node, "paint or mask", () => paint(node).catch(failed));
  addButton(node, "clear painting", () => {
    choose(node, { image: "" });
    runOutput(node).catch(failed);
  });
}

/** The node runs first, since what it shows may be another frame by now, or gone after a restart. */
async function paint(node) {
  const output = await runOutput(node);
  if (!output || !node.graph) return;
  if (output.permavid_outdated?.includes(widgetOf(node, "image").value)) choose(node, { image: "" });
  Object.assign(node, { images: output.images, previewMediaType: "image" });
  app.canvas.selectItems([node]);
  app.extensionManager.command.execute("Comfy.MaskEditor.OpenMaskEditor");
}
