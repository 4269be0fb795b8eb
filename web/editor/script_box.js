// The script's text, with the browser's own undo. A copy lies behind the text area and carries the marks.

import { html } from "../dom.js";

const PLACEHOLDER = "Steer with the keys, or type:\nforward 2 and turn left 30\nedit: make it snow\ngo back to start";

export class ScriptBox {
  /** For each marked step or mistake, by the start of its span. */
  #marked = new Map();
  #steps = [];
  #current;

  constructor() {
    const attributes = { class: "pv-scrolls", spellcheck: "false", placeholder: PLACEHOLDER };
    this.input = html("textarea", { ...attributes, "aria-label": "Camera script" });
    this.marks = html("div", { class: "pv-marks", "aria-hidden": "true" });
    this.element = html("div", { class: "pv-script" }, this.marks, this.input);
    this.input.addEventListener("scroll", () => (this.marks.scrollTop = this.input.scrollTop));
  }

  get text() {
    return this.input.value;
  }

  /**
   * Replaces only what differs, so that the caret stays with its words. The browser can undo only what is typed, so
   * this types it, for which it borrows the focus from `within` the editor.
   */
  change(text, within) {
    const [old, { selectionStart, selectionEnd }] = [this.text, this.input];
    if (text === old) return;
    const most = Math.min(text.length, old.length);
    let [head, tail] = [0, 0];
    while (head < most && text[head] === old[head]) head++;
    while (head + tail < most && text.at(-1 - tail) === old.at(-1 - tail)) tail++;
    if (within.contains(document.activeElement)) {
      this.#focused(() => {
        this.input.setSelectionRange(head, old.length - tail);
        document.execCommand("insertText", false, text.slice(head, text.length - tail));
      });
    }
    if (this.text !== text) {
      this.input.value = text;
      this.input.dispatchEvent(new Event("input"));
    }
    const moved = (offset) => (offset < old.length - tail ? Math.min(offset, head) : offset + text.length - old.length);
    this.input.setSelectionRange(moved(selectionStart), moved(selectionEnd));
  }

  /** `command` is "undo" or "redo". Chromium has one list for the whole page, so a step in another box is put back. */
  travel(command) {
    let changed;
    const notice = ({ target }) => (changed = target);
    document.addEventListener("input", notice, { capture: true });
    this.#focused(() => {
      document.execCommand(command);
      if (changed && changed !== this.input) document.execCommand(command === "undo" ? "redo" : "undo");
    });
    document.removeEventListener("input", notice, { capture: true });
  }

  /** The browser undoes typing in one piece until the caret is moved, so this moves it away and back. */
  endUndoStep() {
    const { selectionStart, selectionEnd, selectionDirection } = this.input;
    this.input.setSelectionRange(0, 0);
    this.input.setSelectionRange(selectionStart, selectionEnd, selectionDirection);
  }

  #focused(work) {
    const holder = document.activeElement;
    this.input.focus({ preventScroll: true });
    work();
    holder.focus({ preventScroll: true });
  }

  /** Marks the steps, the mistakes and the `collisions`. Spans count code points, as Python does. */
  mark({ text, steps, mistakes }, collisions) {
    const kinds = [
      ...steps.map(({ span, kind }) => [span, kind]),
      ...collisions.map(({ span }) => [span, "warning"]),
      ...mistakes.map(({ span }) => [span, "mistake"]),
    ];
    const spans = [...new Map(kinds.map((one) => [one[0][0], one])).values()].sort(([[one]], [[other]]) => one - other);
    const characters = [...text];
    const slice = (start, end) => characters.slice(start, end).join("");
    let done = 0;
    this.#marked.clear();
    const pieces = spans.flatMap(([[start, end], kind]) => {
      const piece = [slice(done, start), html("mark", { class: `pv-${kind}` }, slice(Math.max(start, done), end))];
      this.#marked.set(start, piece[1]);
      done = Math.max(done, end);
      return piece;
    });
    this.#steps = steps;
    this.marks.replaceChildren(...pieces, `${slice(done)}\n`);
    this.marks.scrollTop = this.input.scrollTop;
    this.highlight(this.#current);
  }

  /** Marks the step that the playhead is in. */
  highlight(step) {
    this.#current = step;
    this.marks.querySelector(".pv-current")?.classList.remove("pv-current");
    this.#marked.get(step?.span[0])?.classList.add("pv-current");
  }

  /** The step that the caret is in or after. */
  stepAtCaret() {
    const caret = [...this.input.value.slice(0, this.input.selectionStart)].length;
    return this.#steps.findLast((step) => step.span[0] <= caret);
  }

  /** Selects a span and scrolls to it, if it is still marked. */
  select(span) {
    if (!this.#marked.has(span[0])) return;
    const characters = [...this.input.value];
    this.input.focus({ preventScroll: true });
    this.input.setSelectionRange(...span.map((offset) => characters.slice(0, offset).join("").length));
    this.input.scrollTop = this.#marked.get(span[0]).offsetTop - this.input.clientHeight / 3;
  }

  typeAtEnd() {
    this.input.setSelectionRange(this.input.value.length, this.input.value.length);
    this.scrollToEnd();
  }

  scrollToEnd() {
    this.input.scrollTop = this.input.scrollHeight;
  }
}
