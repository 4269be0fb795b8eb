// Plays a clip from the server a frame at a time, with its mask over it, and with a wipe between before and after.

import { html, pointerAt } from "../dom.js";
import { latest } from "../latest.js";
import { Picker } from "./picker.js";

const SHOW_HINT = "Runs the nodes before this one, unless they have run.";

export class Player {
  #layers = { before: layer("pv-before"), after: layer("pv-after"), masks: layer("pv-masks") };
  #wipe = html("div", { class: "pv-wipe", role: "separator", title: "Drag to compare before and after", hidden: "" });
  #screen = html("div", { class: "pv-screen", hidden: "" }, ...Object.values(this.#layers));
  #show = html("button", { type: "button", class: "pv-show", title: SHOW_HINT }, "Show the clip");
  #play = html("button", { type: "button", "aria-label": "Play" }, "▶");
  #scrubber = html("input", { type: "range", min: 0, max: 0, value: 0, "aria-label": "Frame" });
  #count = html("span", { class: "pv-count" });
  #status = html("div", { class: "pv-status pv-scrolls", role: "status" });
  #picker;
  #clips = {};
  #chosen;
  /** A token for the playback that is under way. */
  #playing;

  /**
   * `pictureOf(clip, frame, layer)` gives a picture's address, and `onShow()` is called to have the clip made. If they
   * are given, `onFrame(frame)` is called with the frame that the user stops at, and `onPick(pick)` as in Picker.
   */
  constructor({ pictureOf, onShow, onFrame, onPick }) {
    Object.assign(this, { pictureOf, onFrame });
    this.#picker = onPick && new Picker(onPick);
    this.#screen.append(this.#picker ? this.#picker.element : "", this.#wipe);
    const controls = html("div", { class: "pv-controls" }, this.#play, this.#scrubber, this.#count);
    const parts = [html("div", { class: "pv-frame" }, this.#screen, this.#show), controls];
    this.element = html("div", { class: "pv-player" }, ...parts, this.#picker ? this.#picker.tools : "", this.#status);
    this.#show.addEventListener("click", onShow);
    this.#play.addEventListener("click", () => (this.#playing ? this.#stop() : this.play()));
    this.#scrubber.addEventListener("input", () => this.#seek(this.frame));
    this.#scrubber.addEventListener("change", () => this.#stop());
    this.#wipe.addEventListener("pointerdown", (event) => {
      event.stopPropagation();
      this.#wipe.setPointerCapture(event.pointerId);
    });
    this.#wipe.addEventListener("pointermove", (event) => {
      if (!this.#wipe.hasPointerCapture(event.pointerId)) return;
      this.#screen.style.setProperty("--pv-wipe", `${100 * pointerAt(event, this.#screen)[0]}%`);
    });
  }

  get frame() {
    return this.#scrubber.valueAsNumber;
  }

  /** Each of `before`, `after` and `masks` is a clip as nodes/host/routes.py describes it, or null if it isn't made. */
  show(clips) {
    if (JSON.stringify(clips) === JSON.stringify(this.#clips)) return;
    const [{ before, after }, frame] = [clips, this.#clips.before ? this.frame : this.#chosen];
    this.#clips = clips;
    [this.#show.hidden, this.#screen.hidden, this.#wipe.hidden] = [Boolean(before), !before, !after];
    if (!before) return;
    Object.assign(this.#scrubber, { min: before.first, max: before.last });
    this.#screen.style.setProperty("--pv-shape", before.width / before.height);
    this.#screen.classList.toggle("pv-compares", Boolean(after));
    this.#seek(frame ?? before.first);
  }

  /** Shows what the node's widgets hold, and goes to their frame if that is new. */
  mark(pick) {
    if (this.#picker) this.#picker.pick = pick;
    if (pick.frame !== this.#chosen && this.#clips.before) this.#seek(pick.frame);
    this.#chosen = pick.frame;
  }

  say(message, kind = "pv-mistake") {
    this.#status.replaceChildren(html("span", { class: kind }, message));
  }

  /** Says that the server is working, and afterwards why it failed, if it did. */
  async during(work) {
    this.#show.disabled = true;
    this.say("Working…", "");
    await work().then(
      () => this.say(""),
      (error) => this.say(error.message),
    );
    this.#show.disabled = false;
  }

  /** Loops at the clip's own rate. Frames that don't arrive in time are skipped. */
  async play() {
    const [token, began, from] = [{}, performance.now(), this.frame];
    this.#playing = token;
    this.#play.textContent = "❚❚";
    while (this.#playing === token && this.#clips.before && this.element.isConnected) {
      const { first, last, fps } = this.#clips.before;
      const frame = first + ((from - first + Math.floor(((performance.now() - began) * fps) / 1000)) % (last - first + 1));
      if (frame !== this.frame) this.#seek(frame);
      await new Promise(requestAnimationFrame);
    }
  }

  #stop() {
    this.#playing = undefined;
    this.#play.textContent = "▶";
    if (this.onFrame && this.#clips.before) this.onFrame(this.frame);
  }

  /** A negative frame counts from the end, as in the nodes. */
  #seek(frame) {
    if (!this.#clips.before) return;
    this.#scrubber.value = frame < 0 ? this.#clips.before.last + 1 + frame : frame;
    this.#load(this.frame);
  }

  /** The layers change together, once all have arrived, so that a mask never lies on another frame. */
  #load = latest(async (frame) => {
    const pictures = Object.keys(this.#layers).map((name) => {
      const clip = this.#clips[name];
      return clip && frame <= clip.last ? this.pictureOf(clip, frame, name === "masks" ? "mask" : "frame") : undefined;
    });
    await Promise.allSettled(pictures.filter(Boolean).map((src) => html("img", { src }).decode()));
    Object.values(this.#layers).forEach((image, number) => {
      image.hidden = !pictures[number];
      if (pictures[number]) image.src = pictures[number];
    });
    if (this.#picker) this.#picker.frame = frame;
    this.#count.textContent = `frame ${frame} of ${this.#scrubber.min}–${this.#scrubber.max}`;
  });
}

function layer(kind) {
  return html("img", { class: kind, alt: "", draggable: "false", hidden: "" });
}
