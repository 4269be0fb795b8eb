// The camera editor. It leaves the grammar and every pose to the server, even for a key press.

import { html, replaceControls } from "../dom.js";
import { latest } from "../latest.js";
import { Keys, undoKey } from "./keys.js";
import { ScriptBox } from "./script_box.js";
import { Stage } from "./stage.js";
import { Takes } from "./takes.js";

const GLIDE_SECONDS = 0.25;
const SURVEY_AFTER_MS = 200;
/** A pause in typing of this length ends a step of undo. */
const PAUSE_MS = 400;
const NO_SURVEY = { unseen: [], collisions: [], takes: null };

export class Editor {
  #box = new ScriptBox();
  #keys = new Keys((key) => this.press(key));
  #takes = new Takes({
    onKey: (key) => {
      this.#keys.focus();
      this.press(key);
    },
    clipOf: (key) => this.host.ask("take", { ...this.#drawn.question, key }),
    pictureOf: (...picture) => this.host.pictureOf(...picture),
  });
  #stage = new Stage({
    onStep: (step) => this.#box.highlight(step),
    onLook: () => this.#look(),
    onAim: (point) => this.press({ action: "look at", point }),
    viewAt: (frame) => this.host.ask("view", { ...this.#drawn.question, frame }),
  });
  #messages = html("div", { class: "pv-messages pv-scrolls", role: "status" });
  /** Key presses that the server has yet to answer. One with an `end` is for the text up to there. */
  #waiting = [];
  #queue = Promise.resolve();
  /** The line that a key has begun, until the user leaves the text. */
  #begun;
  /** The `question` that was last answered, with its `outline` and `survey`. */
  #drawn;
  #scene;
  #failure;
  #surveyTimer;
  #pauseTimer;

  /** `host` is all that the editor needs of ComfyUI: see widgets/camera.js. */
  constructor(text, host) {
    this.host = host;
    this.#box.input.value = text;
    const parts = [this.#stage.element, this.#takes.element, this.#keys.element, this.#keys.input];
    const steering = html("div", { class: "pv-steering" }, ...parts);
    this.element = html("div", { class: "pv-editor" }, steering, this.#box.element, this.#messages);
    steering.addEventListener("mousedown", (event) => {
      event.preventDefault();
      this.#keys.focus();
    });
    this.#listenTo(this.#box.input);
    new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && this.refresh()).observe(this.element);
  }

  get text() {
    return this.#box.text;
  }

  /** Takes a text from outside, such as a workflow's. */
  set text(text) {
    if (text === this.text) return;
    this.#box.input.value = text;
    this.refresh();
  }

  #listenTo(input) {
    input.addEventListener("input", ({ isComposing }) => {
      this.host.onChange(this.text);
      if (!this.#waiting.length || this.#begun) this.refresh();
      clearTimeout(this.#pauseTimer);
      if (!isComposing) this.#pauseTimer = setTimeout(() => this.#pause(), PAUSE_MS);
    });
    // Chromium's undo works wherever the focus is. On the canvas it would come on top of ComfyUI's own.
    input.addEventListener("beforeinput", (event) => {
      if (event.inputType.startsWith("history") && document.activeElement !== input) event.preventDefault();
    });
    input.addEventListener("compositionend", () => this.host.onPause());
    input.addEventListener("blur", () => queueMicrotask(() => this.#stopTyping()));
    input.addEventListener("click", () => this.#stage.showEndOf(this.#box.stepAtCaret()));
    input.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.#keys.focus();
      if (!undoKey(event)) return;
      event.preventDefault();
      event.stopPropagation();
      this.press({ action: undoKey(event) });
    });
  }

  /** Redraws for the text and the graph as they are now. */
  refresh = latest(async () => {
    await this.#queue;
    if (!this.element.isConnected) return;
    const question = this.#question(this.text);
    await this.host.ask("script", question).then(
      (outline) => this.#draw(question, outline),
      (error) => this.#fail("No map", error),
    );
  });

  /** The text, once every key press so far is in it. */
  async settled() {
    await this.#queue;
    return this.text;
  }

  /** `key` has an `action`, and may have the other fields of permavid/studio/steering.py's. */
  press(key) {
    if (key.line) this.#beginLine(key.line);
    else if (key.action === "play") this.#stage.togglePlay();
    else if (key.action === "aim") this.#stage.toggleAim();
    else if (key.action === "upload") this.host.pickPicture();
    else if (key.action !== "undo" && key.action !== "redo") this.#send(key);
    else if (this.#waiting.length) this.#queue = this.#queue.then(() => this.#travel(key.action));
    else this.#travel(key.action);
  }

  /** Presses are answered in turn, so that quick ones keep their order. */
  #send(key) {
    const frame = ["go back", "cut"].includes(key.action) ? this.#stage.takePin() : undefined;
    const press = { key: { ...key, frame } };
    this.#waiting.push(press);
    this.host.onBusy(true);
    this.#queue = this.#queue
      .then(() => this.#steer(press))
      .catch((error) => this.#fail("That key changed nothing", error))
      .finally(() => {
        this.#waiting.shift();
        this.host.onBusy(this.#waiting.length > 0);
      });
  }

  async #steer(press) {
    const [before, end] = [this.text.slice(0, press.end), this.#drawn?.outline.end];
    const outline = await this.host.ask("script", { ...this.#question(before), key: press.key });
    if (!this.text.startsWith(before)) return;
    const typed = this.text.slice(before.length);
    const joint = typed && outline.text && !typed.startsWith("\n") && !outline.text.endsWith("\n") ? "\n" : "";
    const growth = outline.text.length - before.length;
    for (const later of this.#waiting) {
      if (later.end !== undefined) later.end += growth + (later.end > before.length ? joint.length : 0);
    }
    this.#change(outline.text + joint + typed);
    this.#draw(this.#question(outline.text), outline);
    if (press.key.step === undefined) this.#box.scrollToEnd();
    if (end < outline.end) this.#stage.play(end, GLIDE_SECONDS);
  }

  /** Needs no server, so that the very next letter lands in the line. */
  #beginLine(line) {
    const { text } = this;
    for (const press of this.#waiting) press.end ??= text.length;
    this.#box.input.focus({ preventScroll: true });
    this.#begun = line;
    this.#change(text + (/(^|\n)$/.test(text) ? "" : "\n") + line);
    this.#box.typeAtEnd();
  }

  /** A line that was begun and left empty goes again. */
  #stopTyping() {
    const { text } = this;
    if (this.#begun && text.endsWith(this.#begun)) this.#change(text.slice(0, -this.#begun.length).trimEnd());
    this.#begun = undefined;
    this.#pause();
  }

  #change(text) {
    this.#box.change(text, this.element);
    this.#pause();
  }

  #travel(command) {
    this.#box.travel(command);
    this.#pause();
  }

  /** Ends a step of undo, both the browser's in the text box and ComfyUI's on the canvas. */
  #pause() {
    clearTimeout(this.#pauseTimer);
    if (document.activeElement === this.#box.input) this.#box.endUndoStep();
    this.host.onPause();
  }

  #question(text) {
    return { ...this.host.question(), text };
  }

  #draw(question, outline) {
    if (outline.text !== this.text) return;
    const same = JSON.stringify(outline) === JSON.stringify(this.#drawn?.outline);
    const asked = JSON.stringify(question);
    const failed = this.#failure;
    if (failed?.question !== asked) this.#failure = undefined;
    this.#stage.fps = this.host.fps();
    if (same && !failed && asked === JSON.stringify(this.#drawn.question)) return this.#stage.showLength();
    this.#drawn = { question, outline, survey: same ? this.#drawn.survey : NO_SURVEY };
    if (!same) this.#stage.draw(outline);
    this.#stage.showLength();
    this.#showFindings();
    clearTimeout(this.#surveyTimer);
    this.#surveyTimer = setTimeout(this.#survey, SURVEY_AFTER_MS);
  }

  /** The slow part, which reads frames. */
  #survey = latest(async () => {
    const drawn = this.#drawn;
    try {
      if (drawn.outline.scene !== this.#scene) {
        this.#stage.showScenery(await this.host.ask("sketch", drawn.question));
        this.#scene = drawn.outline.scene;
      }
      drawn.survey = await this.host.ask("survey", drawn.question);
      if (drawn === this.#drawn) this.#showFindings();
    } catch (error) {
      this.#fail("No scene", error);
    }
  });

  async #look() {
    const question = JSON.stringify(this.#question(this.text));
    this.#failure = undefined;
    await this.host.look().then(this.refresh, (error) => this.#fail("No scene", error, question));
  }

  /** It shows until the next answer; or with a `question`, until that has changed. */
  #fail(what, error, question) {
    this.#failure = { message: `${what}: ${error.message}`, question };
    this.#showMessages();
  }

  #showFindings() {
    const { outline, survey } = this.#drawn;
    this.#stage.showSurvey(survey);
    this.#takes.draw(outline.steps, survey.takes);
    this.#box.mark(outline, survey.collisions);
    this.#showMessages();
  }

  #showMessages() {
    const { mistakes = [], notes = [] } = this.#drawn?.outline ?? {};
    const line = (kind, { message, span }) => {
      const element = html(span ? "button" : "div", { class: kind }, message);
      if (span) element.addEventListener("click", () => this.#box.select(span));
      return element;
    };
    replaceControls(
      this.#messages,
      ...[this.#failure, ...mistakes].filter(Boolean).map((mistake) => line("pv-mistake", mistake)),
      ...(this.#drawn?.survey.collisions ?? []).map((collision) => line("pv-warning", collision)),
      ...notes.map((message) => line("", { message })),
    );
  }
}
