// The keys, which are buttons too. They go by their place on the keyboard, so W/A/S/D is a cross in every layout.

import { html } from "./dom.js";

const MOVE_HINT = "Press again to go further; with Shift, add it to the last move.";

const move = (code, cap, word, action) => ({ code, cap, word, action, hint: `Add "${action}". ${MOVE_HINT}` });
const other = (code, cap, word, action, hint) => ({ code, cap, word, action, hint });

/** In the order of the two rows of buttons. */
const KEYS = [
  move("KeyQ", "Q", "orbit", "orbit left"),
  move("KeyW", "W", "ahead", "forward"),
  move("KeyE", "E", "orbit", "orbit right"),
  move("KeyR", "R", "rise", "rise"),
  other("KeyH", "H", "hold", "hold", "Hold the camera still."),
  move("ArrowUp", "↑", "tilt", "tilt up"),
  other("KeyB", "B", "return", "go back", "Go back to the frame under the pointer, or else to the start."),
  other("Enter", "↵", "edit", "edit", "Add an edit, and type its prompt."),
  other(null, "↶", "undo", "undo", "Undo (Ctrl+Z). Ctrl+Shift+Z redoes."),
  move("KeyA", "A", "left", "strafe left"),
  move("KeyS", "S", "back", "back"),
  move("KeyD", "D", "right", "strafe right"),
  move("KeyF", "F", "lower", "lower"),
  move("ArrowLeft", "←", "turn", "turn left"),
  move("ArrowDown", "↓", "tilt", "tilt down"),
  move("ArrowRight", "→", "turn", "turn right"),
  other("Space", "▶", "play", "play", "Play the path, or stop it (Space)."),
  other("Backspace", "⌫", "drop", "remove", "Remove the last step (Backspace)."),
];

export class Keys {
  /**
   * `onAction(action, blend)` is called for each press. The focus is held by an input, because ComfyUI leaves the
   * keys of an input alone, its own undo among them.
   */
  constructor(onAction) {
    this.input = html("input", { class: "pv-focus", readonly: "", "aria-label": "Steer the camera" });
    this.input.addEventListener("keydown", (event) => {
      const action = actionOf(event);
      if (!action) return event.key === "Escape" && this.input.blur();
      event.preventDefault();
      event.stopPropagation();
      if (!event.repeat) onAction(action, event.shiftKey);
    });
    this.element = html("div", { class: "pv-keys" }, ...KEYS.map((key) => this.#button(key, onAction)));
  }

  focus() {
    this.input.focus({ preventScroll: true });
  }

  #button({ cap, word, action, hint }, onAction) {
    const attributes = { type: "button", tabindex: -1, title: hint, "aria-label": action };
    const button = html("button", attributes, html("kbd", {}, cap), word);
    button.addEventListener("click", (event) => {
      this.focus();
      onAction(action, event.shiftKey);
    });
    return button;
  }
}

function actionOf(event) {
  if (event.altKey) return undefined;
  if (!event.ctrlKey && !event.metaKey) return KEYS.find((key) => key.code === event.code)?.action;
  return { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key.toLowerCase()];
}
