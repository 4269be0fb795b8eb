// The saved worlds on Load World, newest first, each with its picture, length and date. With none chosen, the newest is.

import { html } from "../dom.js";
import { addElement, address, choose, request, unsaved, widgetOf } from "./host.js";

const MIN_HEIGHT = 170;
const EMPTY = "No world is saved yet. Save World writes one.";

export function addWorldList(node) {
  const [combo, list] = [widgetOf(node, "name"), html("div", { class: "pv-worlds pv-scrolls" })];
  const markChoice = () => {
    for (const card of list.children) card.setAttribute("aria-pressed", card.value === combo.value);
  };
  const fill = async () => {
    const worlds = await (await request("/permavid/worlds")).json();
    const names = worlds.map((world) => world.name);
    if (!combo.value && names.length) choose(node, { name: names[0] });
    if (list.hasChildNodes() && String(names) === String([...list.children].map((one) => one.value))) return markChoice();
    combo.options.values = names;
    list.replaceChildren(...(worlds.length ? worlds.map(card) : [EMPTY]));
    markChoice();
  };
  const refresh = () => fill().catch((error) => list.replaceChildren(error.message));
  list.addEventListener("click", ({ target }) => target.closest("button") && choose(node, { name: target.closest("button").value }));
  list.addEventListener("pointerenter", refresh);
  new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && refresh()).observe(list);
  refresh();
  const { callback } = combo;
  combo.callback = (...details) => {
    callback?.apply(combo, details);
    markChoice();
  };
  unsaved(addElement(node, "permavid_worlds", list, { getMinHeight: () => MIN_HEIGHT }));
}

/** A world that can't be read has only its name. */
function card({ name, frames, seconds, width, height, saved }) {
  const button = html("button", { type: "button", value: name, title: name });
  const words = html("span", {}, html("b", {}, name.replace(/^permavid\//, "")));
  if (saved) {
    const date = new Date(1000 * saved).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    words.append(html("span", {}, `${frames} frames · ${seconds.toFixed(1)} s · ${width}×${height}`), date);
    button.append(html("img", { src: address("/permavid/worlds/picture", { name, saved }), loading: "lazy", alt: "" }));
  }
  button.append(words);
  return button;
}
