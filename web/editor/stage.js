// The pictures of an outline, which share one playhead: the map, the viewfinder and the timeline.

import { html } from "../dom.js";
import { TopMap } from "./map.js";
import { describe, viewAt } from "./poses.js";
import { NO_SCENERY, readScenery } from "./scenery.js";
import { Timeline } from "./timeline.js";
import { Viewfinder } from "./viewfinder.js";

const LOOK_HINT = "Runs the nodes before this one, unless they have run, and draws their world here.";
const LEGEND = {
  path: "asked path",
  measured: "measured",
  past: "earlier",
  wall: "wall",
  edit: "edit",
  collision: "through a surface",
  unseen: "unseen",
  bare: "shape only",
};

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export class Stage {
  #map = new TopMap();
  #viewfinder;
  #timeline = new Timeline();
  #length = html("div", { class: "pv-length" });
  #readout = html("div", { class: "pv-readout" });
  #look = html("button", { class: "pv-look pv-wanted", type: "button", title: LOOK_HINT }, "Show the scene");
  #scenery = NO_SCENERY;
  #survey = { unseen: [], collisions: [] };
  #animation = 0;

  /** The video's frame rate, if it is not the world's own. */
  fps;

  /**
   * `onStep(step)` is called with the move that the playhead is in, `onLook()` to have the world made, `onAim(point)`
   * with a point of the last view, and `viewAt(frame)` for a picture of memory.
   */
  constructor({ onStep, onLook, onAim, viewAt: pictureAt }) {
    this.onStep = onStep;
    this.#viewfinder = new Viewfinder(pictureAt, onAim);
    this.#look.addEventListener("click", async () => {
      this.#look.disabled = true;
      await onLook();
      this.#look.disabled = false;
    });
    this.#viewfinder.element.append(this.#look);
    const zooms = [this.#zoomButton("+", "Zoom the map in", 1), this.#zoomButton("−", "Zoom the map out", -1)];
    this.#map.element.append(html("div", { class: "pv-zoom" }, ...zooms));
    const side = html("div", { class: "pv-side" }, this.#viewfinder.element, this.#readout, this.#length);
    const signs = Object.entries(LEGEND).map(([kind, words]) => html("span", { "data-sign": kind }, words));
    const legend = html("div", { class: "pv-legend" }, ...signs);
    this.element = html("div", { class: "pv-stage" }, this.#map.element, side, this.#timeline.element, legend);
    for (const part of [this.#map, this.#timeline]) {
      part.element.addEventListener("pointermove", (event) => this.outline && this.#point(part.frameAt(event)));
      part.element.addEventListener("pointerleave", () => this.outline && this.#point(null));
    }
    new ResizeObserver(() => this.#redraw()).observe(this.#map.element);
  }

  draw(outline) {
    this.#look.classList.toggle("pv-wanted", !outline.scene || outline.behind);
    this.stop();
    Object.assign(this, { outline, frame: outline.end });
    this.#survey = { unseen: [], collisions: [] };
    this.#viewfinder.forget();
    this.#timeline.draw(outline);
    this.#redraw();
  }

  showLength() {
    const fps = this.#fps;
    const { start, end, steps, chunks } = this.outline;
    const frames = end - start + Number(start === 0);
    const edits = steps.filter((step) => step.kind === "edit").length;
    this.#length.replaceChildren(
      html("b", {}, `${start ? "+" : ""}${count(frames, "frame")} · ${(frames / fps).toFixed(1)} s`),
      [`${+fps.toFixed(2)} fps`, count(chunks.length, "chunk"), count(edits, "edit")].join(" · "),
    );
  }

  showScenery(sketch) {
    this.#scenery = sketch ? readScenery(sketch) : NO_SCENERY;
    this.#redraw();
  }

  showSurvey(survey) {
    this.#survey = survey;
    this.#timeline.showSurvey(survey);
    this.#map.showCollisions(survey.collisions);
    this.#show(this.frame);
  }

  showEndOf(step) {
    if (step) this.#show(step.frames[1]);
  }

  /** The frame that was clicked on the timeline, or else the first. */
  takePin() {
    return this.#timeline.takePin() ?? 0;
  }

  toggleAim() {
    if (this.outline) this.#point(null);
    this.#viewfinder.toggleAim();
  }

  togglePlay() {
    if (this.#animation) this.stop();
    else if (this.outline) this.play(this.outline.start, (this.outline.end - this.outline.start) / this.#fps);
  }

  /** Runs the playhead from a frame to the end. */
  play(first, seconds) {
    const began = performance.now();
    const advance = () => {
      const share = Math.min((performance.now() - began) / (1000 * seconds || 1), 1);
      const frame = Math.round(first + share * (this.outline.end - first));
      if (frame !== this.frame) this.#show(frame);
      this.#animation = share < 1 ? requestAnimationFrame(advance) : 0;
    };
    this.stop();
    advance();
  }

  stop() {
    cancelAnimationFrame(this.#animation);
    this.#animation = 0;
  }

  get #fps() {
    return this.fps || this.outline.fps;
  }

  #show(frame) {
    this.frame = frame;
    if (!this.#map.outline) return;
    const view = viewAt(this.outline, frame);
    const [, unseen] = this.#survey.unseen.find(([sampled]) => sampled >= frame) ?? [];
    const share = unseen >= 0.005 ? [`${Math.round(100 * unseen)}% unseen`] : [];
    this.#map.show(view);
    this.#viewfinder.show(view, this.outline.scene ? frame : null);
    this.#timeline.show(frame);
    this.#readout.textContent = [`frame ${frame}`, ...share, ...describe(view.pose)].join(" · ");
    this.onStep(this.outline.steps.find((step) => step.kind === "move" && frame <= step.frames[1]));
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
    if (frame === null && this.#animation) return;
    this.stop();
    if ((frame ?? this.outline.end) !== this.frame) this.#show(frame ?? this.outline.end);
  }

  #redraw() {
    if (!this.outline || !this.#map.element.clientWidth) return;
    this.#map.draw(this.outline, this.#scenery);
    this.#map.showCollisions(this.#survey.collisions);
    this.#show(this.frame);
  }
}
