// The script in time: a bar for each move, a tick at each chunk join, a pin at each edit, and how much is unseen.

import { html, pointerAt, svg } from "../dom.js";

const HINT = "Below the bars: how much of each view is unseen. Click to choose a frame for B and C.";

export class Timeline {
  #bars = html("div", { class: "pv-bars" });
  #unseen = svg("polygon");
  #collisions = html("div");
  #playhead = html("div", { class: "pv-playhead" });
  #pin = html("div", { class: "pv-pin", hidden: "" });
  #pinned;

  constructor() {
    const curve = svg("svg", { class: "pv-unseen", viewBox: "0 0 100 1", preserveAspectRatio: "none" }, this.#unseen);
    const parts = [this.#bars, curve, this.#collisions, this.#playhead, this.#pin];
    this.element = html("div", { class: "pv-timeline", title: HINT }, ...parts);
    this.element.addEventListener("click", (event) => this.outline && this.#setPin(this.frameAt(event)));
  }

  draw(outline) {
    this.outline = outline;
    const kind = (name) => outline.steps.filter((step) => step.kind === name);
    this.#bars.replaceChildren(
      ...kind("move").map(({ text, frames }) => this.#mark("pv-move", frames, text)),
      ...outline.chunks.slice(0, -1).map((frame) => this.#mark("pv-join", [frame, frame])),
      ...kind("cut").map(({ frames: [, frame] }) => this.#mark("pv-cut", [frame, frame], "/")),
      ...kind("edit").map(({ frames }, index) => this.#mark("pv-edit", frames, `${index + 1}`)),
    );
    this.#setPin(outline.start <= this.#pinned && this.#pinned <= outline.end ? this.#pinned : undefined);
  }

  showSurvey({ unseen, collisions }) {
    const points = unseen.map(([frame, share]) => [this.#percent(frame), 1 - share]);
    this.#unseen.setAttribute("points", points.length ? [[0, 1], ...points, [100, 1]].join(" ") : "");
    this.#collisions.replaceChildren(...collisions.map(({ frame }) => this.#mark("pv-collision", [frame, frame], "✕")));
  }

  show(frame) {
    this.#playhead.style.left = `${this.#percent(frame)}%`;
  }

  frameAt(event) {
    const { start, end } = this.outline;
    const [share] = pointerAt(event, this.element);
    return start + Math.round(share * (end - start));
  }

  /** The frame that was clicked, once. */
  takePin() {
    const frame = this.#pinned;
    this.#setPin(undefined);
    return frame;
  }

  #setPin(frame) {
    this.#pinned = frame;
    this.#pin.hidden = frame === undefined;
    if (frame === undefined) return;
    this.#pin.textContent = frame;
    this.#pin.style.left = `${this.#percent(frame)}%`;
  }

  #percent(frame) {
    const { start, end } = this.outline;
    return (100 * (frame - start)) / Math.max(end - start, 1);
  }

  #mark(kind, [first, last], ...text) {
    const mark = html("div", { class: kind }, ...text);
    mark.style.left = `${this.#percent(first)}%`;
    if (last > first) mark.style.width = `${this.#percent(last) - this.#percent(first)}%`;
    return mark;
  }
}
