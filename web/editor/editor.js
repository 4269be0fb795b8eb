// The camera editor. It holds the script's text and leaves the grammar to the server, even for a key press.

import { html } from "./dom.js";
import { Keys } from "./keys.js";
import { ScriptBox } from "./script_box.js";
import { Stage } from "./stage.js";
import { UndoList } from "./undo.js";

const GLIDE_SECONDS = 0.25;

const settings = (text, { question, origin, fps }) => JSON.stringify([text, question, origin?.id, fps]);

export class Editor {
  #box = new ScriptBox();
  #keys = new Keys((action, blend) => this.#act(action, blend));
  #stage = new Stage(
    (step) => this.#box.mark(this.#outline, step),
    () => this.host.look().catch((error) => this.#say("pv-mistake", `No scene: ${error.message}`)),
  );
  #message = html("button", { class: "pv-message", type: "button", role: "status" });
  #undoList = new UndoList();
  #queue = Promise.resolve();
  #text;
  #outline;
  #drawn;

  /** `host` has `ask(question)`, `surroundings()`, `look()` and `onChange(text, typing)`. */
  constructor(text, host) {
    this.host = host;
    this.text = text;
    const steering = html("div", { class: "pv-steering" }, this.#stage.element, this.#keys.element, this.#keys.input);
    this.element = html("div", { class: "pv-editor" }, steering, this.#box.element, this.#message);
    steering.addEventListener("mousedown", (event) => {
      event.preventDefault();
      this.#keys.focus();
    });
    this.#box.input.addEventListener("input", () => this.#change(this.#box.input.value, true));
    this.#box.input.addEventListener("click", () => this.#showStepAtCaret());
    this.#box.input.addEventListener("keydown", (event) => event.key === "Escape" && this.#keys.focus());
    this.#message.addEventListener("click", () => this.#outline?.mistake && this.#box.select(this.#outline.mistake.span));
    new ResizeObserver(() => this.refresh()).observe(this.element);
  }

  get text() {
    return this.#text;
  }

  set text(text) {
    if (text !== this.#box.input.value) this.#box.input.value = text;
    this.#text = this.#box.input.value;
  }

  /** Redraws if the text, or anything that it depends on, has changed. */
  refresh() {
    this.#enqueue(() => this.#update());
  }

  /** The text, once every key press so far is in it. */
  async settled() {
    await this.#queue;
    return this.text;
  }

  /** Work runs in turn, so that quick key presses keep their order. */
  #enqueue(work) {
    this.#queue = this.#queue.then(work).catch((error) => this.#say("pv-mistake", `No map: ${error.message}`));
  }

  #act(action, blend) {
    if (action === "play") {
      this.#stage.togglePlay();
    } else if (action === "undo" || action === "redo") {
      this.#enqueue(() => this.host.onChange(this.#undoList[action](this.text)));
    } else {
      const key = { action, blend, frame: this.#stage.pointedAt ?? 0 };
      this.#enqueue(() => this.#steer(key));
      if (action === "edit") this.#box.typeAfter(this.#queue);
    }
  }

  #change(text, typing = false) {
    this.#undoList.keep(this.text, typing);
    this.host.onChange(text, typing);
  }

  async #steer(key) {
    const [before, surroundings, end] = [this.text, this.host.surroundings(), this.#outline?.end];
    const outline = await this.host.ask({ ...surroundings.question, text: before, key });
    if (this.text !== before) return;
    if (outline.text !== before) this.#change(outline.text);
    this.#box.scrollToEnd();
    this.#draw(outline, surroundings);
    if (end < outline.end) this.#stage.play(end, GLIDE_SECONDS);
  }

  async #update() {
    const [text, surroundings] = [this.text, this.host.surroundings()];
    if (!this.element.isConnected || this.#isDrawn(text, surroundings)) return;
    const outline = await this.host.ask({ ...surroundings.question, text });
    if (this.text === text) this.#draw(outline, surroundings);
  }

  #isDrawn(text, surroundings) {
    return this.#drawn?.sketch === surroundings.sketch && this.#drawn?.settings === settings(text, surroundings);
  }

  #draw(outline, surroundings) {
    this.#outline = outline;
    this.#drawn = { sketch: surroundings.sketch, settings: settings(outline.text, surroundings) };
    this.#stage.draw(outline, surroundings);
    if (outline.mistake) this.#say("pv-mistake", outline.mistake.message);
    else this.#say("pv-note", outline.note ?? "");
  }

  #say(kind, text) {
    this.#message.className = `pv-message ${kind}`;
    this.#message.textContent = text;
  }

  #showStepAtCaret() {
    const step = this.#outline && this.#box.stepAtCaret(this.#outline);
    if (step) this.#stage.show(step.frames[1]);
  }
}
