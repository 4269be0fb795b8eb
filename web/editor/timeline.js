// The script in time: a bar for each move, a tick at each chunk join and a pin at each edit.

import { html, pointerAt } from "./dom.js";

export class Timeline {
  constructor() {
    this.playhead = html("div", { class: "pv-playhead" });
    this.element = html("div", { class: "pv-timeline" });
  }

  draw(outline) {
    this.outline = outline;
    const kind = (name) => outline.steps.filter((step) => step.kind === name);
    this.element.replaceChildren(
      ...kind("move").map(({ text, frames }) => this.#mark("pv-move", frames, { title: text }, text)),
      ...outline.chunks.slice(0, -1).map((frame) => this.#mark("pv-join", [frame, frame])),
      ...kind("edit").map(({ text, frames }, index) => this.#mark("pv-edit", frames, { title: text }, `${index + 1}`)),
      this.playhead,
    );
  }

  show(frame) {
    this.playhead.style.left = `${this.#percent(frame)}%`;
  }

  frameAt(event) {
    const { start, end } = this.outline;
    const [share] = pointerAt(event, this.element);
    return start + Math.round(Math.min(Math.max(share, 0), 1) * (end - start));
  }

  #percent(frame) {
    const { start, end } = this.outline;
    return (100 * (frame - start)) / Math.max(end - start, 1);
  }

  #mark(kind, [first, last], attributes = {}, ...text) {
    const mark = html("div", { class: kind, ...attributes }, ...text);
    mark.style.left = `${this.#percent(first)}%`;
    if (last > first) mark.style.width = `${this.#percent(last) - this.#percent(first)}%`;
    return mark;
  }
}
