// The keys, which are buttons too. They go by their place on the keyboard, so W/A/S/D is a cross in every layout.

import { html } from "../dom.js";

const MOVE_HINT = "Press again to go further; with Shift, add it to the last move.";
const PINNED = "the frame that you clicked on the timeline, or else to the start.";

const key = (code, cap, word, action, hint) => ({ code, cap, word, action, hint });
const move = (code, cap, word, action) => key(code, cap, word, action, `Add "${action}". ${MOVE_HINT}`);
/** Begins a line for the user to finish. */
const typed = (code, cap, word, line, hint) => ({ ...key(code, cap, word, word, hint), line });

/** In the order of the three rows of buttons. */
const KEYS = [
  move("KeyQ", "Q", "orbit", "orbit left"),
  move("KeyW", "W", "ahead", "forward"),
  move("KeyE", "E", "orbit", "orbit right"),
  move("KeyR", "R", "rise", "rise"),
  key("KeyH", "H", "hold", "hold", "Hold the camera still."),
  move("ArrowUp", "↑", "tilt", "tilt up"),
  key("KeyB", "B", "return", "go back", `Go back to ${PINNED}`),
  typed("Enter", "↵", "edit", "edit: ", "Add an edit, and type its instruction."),
  key("KeyI", "I", "image", "upload", "Add an edit from a picture of yours. You can also drop one here."),
  typed("KeyP", "P", "prompt", "prompt: ", "Type a new prompt for the frames to come."),

  move("KeyA", "A", "left", "strafe left"),
  move("KeyS", "S", "back", "back"),
  move("KeyD", "D", "right", "strafe right"),
  move("KeyF", "F", "lower", "lower"),
  move("ArrowLeft", "←", "turn", "turn left"),
  move("ArrowDown", "↓", "tilt", "tilt down"),
  move("ArrowRight", "→", "turn", "turn right"),
  key("KeyC", "C", "cut", "cut", `Cut to ${PINNED}`),
  key("KeyM", "M", "smooth", "smooth", "Turn smooth joins on or off for the moves to come."),
  key("KeyN", "N", "shake", "handheld", "Turn a handheld shake on or off for the moves to come."),

  move("KeyZ", "Z", "wide", "zoom out"),
  move("KeyX", "X", "zoom", "zoom in"),
  move("Comma", ",", "roll", "roll left"),
  move("Period", ".", "roll", "roll right"),
  key("KeyT", "T", "look at", "aim", "Then click the point in the viewfinder that the camera is to turn to."),
  typed("KeyG", "G", "lens", "lens ", "Type a focal length in millimetres, to zoom to it."),
  key("KeyL", "L", "loop", "loop", "End on the first frame, so that the video loops."),
  key("Space", "▶", "play", "play", "Play the path, or stop it (Space)."),
  key(null, "↶", "undo", "undo", "Undo in this script (Ctrl+Z). Ctrl+Shift+Z redoes."),
  key("Backspace", "⌫", "drop", "remove", "Remove the last step (Backspace)."),
];

export class Keys {
  /**
   * `onKey({ action, blend, line })` is called for each press. The focus is held by an input, because ComfyUI leaves
   * the keys of an input alone, its own undo among them.
   */
  constructor(onKey) {
    this.press = ({ action, line }, event) => onKey({ action, line, blend: event.shiftKey });
    this.input = html("input", { class: "pv-focus", readonly: "", "aria-label": "Steer the camera" });
    this.input.addEventListener("keydown", (event) => {
      const pressed = keyOf(event);
      if (!pressed) return event.key === "Escape" && this.input.blur();
      event.preventDefault();
      event.stopPropagation();
      if (!event.repeat) this.press(pressed, event);
    });
    this.element = html("div", { class: "pv-keys" }, ...KEYS.map((one) => this.#button(one)));
  }

  focus() {
    this.input.focus({ preventScroll: true });
  }

  #button(one) {
    const attributes = { type: "button", tabindex: -1, title: one.hint, "aria-label": one.action };
    const button = html("button", attributes, html("kbd", {}, one.cap), one.word);
    button.addEventListener("click", (event) => {
      this.focus();
      this.press(one, event);
    });
    return button;
  }
}

/** "undo" or "redo", if the event is one of their shortcuts. */
export function undoKey(event) {
  if (event.altKey || !(event.ctrlKey || event.metaKey)) return undefined;
  return { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key.toLowerCase()];
}

function keyOf(event) {
  if (undoKey(event)) return { action: undoKey(event) };
  return event.altKey || event.ctrlKey || event.metaKey ? undefined : KEYS.find(({ code }) => code === event.code);
}
