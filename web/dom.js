// Element builders. Children that are strings become text nodes, never markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const newestChildren = new WeakMap();

/** Replaces children that can be clicked. It waits while one is pressed, since the browser would drop that click. */
export async function replaceControls(element, ...children) {
  newestChildren.set(element, children);
  while (element.matches(":active")) await new Promise(requestAnimationFrame);
  if (newestChildren.get(element) === children) element.replaceChildren(...children);
}

/** Where a pointer is, as fractions of an element, kept within it. This holds at any zoom of the graph. */
export function pointerAt(event, element) {
  const box = element.getBoundingClientRect();
  const shares = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  return shares.map((share) => Math.min(Math.max(share, 0), 1));
}

/** Shows something over the whole page, under a bar of `controls`. ComfyUI's shortcuts are off meanwhile. */
export function showDialog(controls, content) {
  const bar = html("form", { method: "dialog" }, ...controls, html("button", {}, "Close"));
  const dialog = html("dialog", { class: "pv-dialog" }, bar, content);
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("keydown", (event) => event.stopPropagation());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
