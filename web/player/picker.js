// Picks a thing in one frame of the player, by clicks, by a box or with a brush. Places are fractions of the picture.

import { html, pointerAt, svg } from "../dom.js";

/** By the field of a pick that each one fills. */
const TOOLS = {
  points: ["click", "Click the thing. More clicks add more of it."],
  box: ["box", "Drag a box around the thing."],
  strokes: ["paint", "Paint over the thing."],
};
/** The drawing's own width. Its marks are sized in these units. */
const WIDTH = 500;

export class Picker {
  #pick = {};
  #frame;
  #tool = "points";
  /** The pick as it would be if the pointer were released now. */
  #draft;
  #brush = html("input", { type: "range", min: 0.01, max: 0.2, step: 0.01, value: 0.05, "aria-label": "Brush size" });

  /** `onPick` is called with the `frame` and one of `points`, `box` and `strokes`; or with none, when it is cleared. */
  constructor(onPick) {
    this.element = svg("svg", { class: "pv-picker" });
    const buttons = Object.entries(TOOLS).map(([tool, [word, title]]) => {
      const button = html("button", { type: "button", title, "aria-pressed": tool === this.#tool }, word);
      button.addEventListener("click", () => {
        this.#tool = this.tools.dataset.tool = tool;
        for (const other of buttons) other.setAttribute("aria-pressed", other === button);
      });
      return button;
    });
    const finish = (pick) => {
      this.#draft = undefined;
      onPick((this.pick = pick));
    };
    const clear = html("button", { type: "button", title: "Forget what was picked." }, "clear");
    clear.addEventListener("click", () => finish({ frame: this.#frame ?? 0 }));
    this.tools = html("div", { class: "pv-tools" }, ...buttons, this.#brush, clear);
    this.element.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      event.stopPropagation();
      this.element.setPointerCapture(event.pointerId);
      this.#begin(this.#place(event));
    });
    this.element.addEventListener("pointermove", (event) => this.#draft && this.#drag(this.#place(event)));
    this.element.addEventListener("pointerup", () => this.#draft && finish(this.#draft));
    this.element.addEventListener("pointercancel", () => (this.#draft = undefined));
  }

  set pick(pick) {
    this.#pick = pick;
    this.#draw();
  }

  /** The frame that the player shows. */
  set frame(frame) {
    this.#frame = frame;
    this.#draw();
  }

  #place(event) {
    return pointerAt(event, this.element).map((share) => Number(share.toFixed(3)));
  }

  /** Clicks and strokes add to those of the same frame. Anything else begins a new pick. */
  #begin(place) {
    const before = (this.#pick.frame === this.#frame && this.#pick[this.#tool]) || [];
    const begun = { points: [...before, place], box: [...place, ...place], strokes: [...before, [this.#brush.valueAsNumber, [place]]] };
    [this.corner, this.#draft] = [place, { frame: this.#frame, [this.#tool]: begun[this.#tool] }];
    this.#draw();
  }

  #drag(place) {
    const { box, strokes } = this.#draft;
    if (box) this.#draft.box = [Math.min, Math.max].flatMap((end) => place.map((share, axis) => end(share, this.corner[axis])));
    strokes?.at(-1)[1].push(place);
    this.#draw();
  }

  #draw() {
    const { frame, points, box, strokes } = this.#draft ?? this.#pick;
    const height = (WIDTH * this.element.clientHeight) / (this.element.clientWidth || 1);
    const line = (width, places) => {
      const corners = [places[0], ...places].map(([u, v]) => [u * WIDTH, v * height]);
      return svg("polyline", { points: corners.join(" "), "stroke-width": width });
    };
    const corners = box && [[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]].map((ends) => ends.map((end) => box[end]));
    const marks = [
      ...(points ?? []).filter(Array.isArray).map((point) => line(10, [point])),
      ...(box ? [line(2, corners)] : []),
      ...(strokes ?? []).filter((stroke) => stroke?.[1]?.length).map(([width, places]) => line(width * WIDTH, places)),
    ];
    this.element.setAttribute("viewBox", `0 0 ${WIDTH} ${height}`);
    this.element.replaceChildren(...(frame === this.#frame ? marks : []));
  }
}
