// The script's text. A copy lies behind the text area and carries the marks.

import { html } from "./dom.js";

const PLACEHOLDER = "Steer with the keys, or type:\nforward 2 and turn left 30\nedit: make it snow\ngo back to start";

export class ScriptBox {
  constructor() {
    this.input = html("textarea", { spellcheck: "false", placeholder: PLACEHOLDER, "aria-label": "Camera script" });
    this.marks = html("div", { class: "pv-marks", "aria-hidden": "true" });
    this.element = html("div", { class: "pv-script" }, this.marks, this.input);
    this.input.addEventListener("scroll", () => (this.marks.scrollTop = this.input.scrollTop));
  }

  /** Marks the edits, the mistake and the `current` step. Spans count code points, as Python does. */
  mark({ text, steps, mistake }, current) {
    const spans = steps.map((step) => [step.span, `pv-${step.kind}${step === current ? " pv-current" : ""}`]);
    if (mistake) spans.push([mistake.span, "pv-mistake"]);
    const characters = [...text];
    const slice = (start, end) => characters.slice(start, end).join("");
    let done = 0;
    const pieces = spans.flatMap(([[start, end], kind]) => {
      const piece = [slice(done, start), html("mark", { class: kind }, slice(start, end))];
      done = end;
      return piece;
    });
    this.marks.replaceChildren(...pieces, `${slice(done)}\n`);
    this.marks.scrollTop = this.input.scrollTop;
  }

  /** The step that the caret is in or after. */
  stepAtCaret({ steps }) {
    const caret = [...this.input.value.slice(0, this.input.selectionStart)].length;
    return steps.findLast((step) => step.span[0] <= caret);
  }

  select(span) {
    const characters = [...this.input.value];
    this.input.focus({ preventScroll: true });
    this.input.setSelectionRange(...span.map((offset) => characters.slice(0, offset).join("").length));
  }

  /** Takes the focus at once, so that a prompt's letters don't steer, and takes typing when the text is `ready`. */
  async typeAfter(ready) {
    this.input.readOnly = true;
    this.input.focus({ preventScroll: true });
    await ready;
    this.input.readOnly = false;
    this.input.setSelectionRange(this.input.value.length, this.input.value.length);
  }

  scrollToEnd() {
    this.input.scrollTop = this.input.scrollHeight;
  }
}
