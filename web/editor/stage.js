// The pictures of an outline, which share one playhead: the map, the viewfinder and the timeline.

import { html } from "./dom.js";
import { TopMap } from "./map.js";
import { describe, poseAt } from "./poses.js";
import { NO_SCENERY, readScenery } from "./scenery.js";
import { Timeline } from "./timeline.js";
import { Viewfinder } from "./viewfinder.js";

const LOOK_HINT = "Runs only the node that begins the world, and draws its surfaces here. No video is made.";

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export class Stage {
  #map = new TopMap();
  #viewfinder = new Viewfinder();
  #timeline = new Timeline();
  #length = html("div", { class: "pv-length" });
  #readout = html("div", { class: "pv-readout" });
  #look = html("button", { class: "pv-look", type: "button", title: LOOK_HINT }, "Show the scene");
  #scenery = NO_SCENERY;
  #sketch;
  #animation = 0;

  /** The frame under the pointer, if there is one. */
  pointedAt = null;

  /** `onStep(step)` is called with the move that the playhead is in, and `onLook()` to ask for the scenery. */
  constructor(onStep, onLook) {
    this.onStep = onStep;
    this.#look.addEventListener("click", onLook);
    this.#viewfinder.element.append(this.#look);
    const zooms = [this.#zoomButton("+", "Zoom in", 1), this.#zoomButton("−", "Zoom out", -1)];
    this.#map.element.append(html("div", { class: "pv-zoom" }, ...zooms));
    const side = html("div", { class: "pv-side" }, this.#viewfinder.element, this.#readout, this.#length);
    this.element = html("div", { class: "pv-stage" }, this.#map.element, side, this.#timeline.element);
    for (const part of [this.#map, this.#timeline]) {
      part.element.addEventListener("pointermove", (event) => this.outline && this.#point(part.frameAt(event)));
      part.element.addEventListener("pointerleave", () => this.#point(null));
    }
    new ResizeObserver(() => this.#redraw()).observe(this.#map.element);
  }

  draw(outline, { sketch, origin, fps }) {
    if (sketch !== this.#sketch) this.#scenery = sketch ? readScenery(sketch) : NO_SCENERY;
    this.#sketch = sketch;
    this.#look.hidden = !origin;
    this.#look.classList.toggle("pv-wanted", !sketch);
    this.stop();
    Object.assign(this, { outline, fps, frame: outline.end });
    const frames = outline.end - outline.start + Number(outline.start === 0);
    const edits = outline.steps.filter((step) => step.kind === "edit").length;
    this.#length.replaceChildren(
      html("b", {}, `${outline.start ? "+" : ""}${count(frames, "frame")} · ${(frames / fps).toFixed(1)} s`),
      [`${fps} fps`, count(outline.chunks.length, "chunk"), count(edits, "edit")].join(" · "),
    );
    this.#timeline.draw(outline);
    this.#redraw();
  }

  show(frame) {
    this.frame = frame;
    if (!this.#map.outline) return;
    const pose = poseAt(this.outline, frame);
    this.#map.show(pose);
    this.#viewfinder.show(pose, this.#scenery);
    this.#timeline.show(frame);
    this.#readout.textContent = [`frame ${frame}`, ...describe(pose)].join(" · ");
    this.onStep(this.outline.steps.find((step) => step.kind === "move" && frame <= step.frames[1]));
  }

  togglePlay() {
    if (this.#animation) this.stop();
    else if (this.outline) this.play(this.outline.start, (this.outline.end - this.outline.start) / this.fps);
  }

  /** Runs the playhead from a frame to the end. */
  play(first, seconds) {
    const began = performance.now();
    const advance = () => {
      const share = Math.min((performance.now() - began) / (1000 * seconds || 1), 1);
      const frame = Math.round(first + share * (this.outline.end - first));
      if (frame !== this.frame) this.show(frame);
      this.#animation = share < 1 ? requestAnimationFrame(advance) : 0;
    };
    this.stop();
    advance();
  }

  stop() {
    cancelAnimationFrame(this.#animation);
    this.#animation = 0;
  }

  #zoomButton(cap, title, steps) {
    const button = html("button", { type: "button", title, "aria-label": title }, cap);
    button.addEventListener("click", () => {
      this.#map.zoom(steps);
      this.#redraw();
    });
    return button;
  }

  #point(frame) {
    if (frame === this.pointedAt) return;
    this.pointedAt = frame;
    this.stop();
    this.show(frame ?? this.outline.end);
  }

  #redraw() {
    if (!this.outline || !this.#map.element.clientWidth) return;
    this.#map.draw(this.outline, this.#scenery);
    this.show(this.frame);
  }
}
