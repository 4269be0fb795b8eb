// What the camera would see: the world's memory once it has been made, or else a floor grid.

import { html, pointerAt } from "../dom.js";
import { latest } from "../latest.js";
import { position, toCamera } from "./poses.js";

const PIXELS = 320 * 180;
const NEAR = 0.05;
const EYE_HEIGHT = 1.6;
const GRID_REACH = 24;
const CORNERS = [[-3.2, -1.8, 8], [3.2, -1.8, 8], [3.2, 1.8, 8], [-3.2, 1.8, 8]];
/** A frame and a cross where the first view points. */
const LANDMARK = [
  ...CORNERS.map((corner, index) => [corner, CORNERS.at(index - 1)]),
  [[-0.4, 0, 8], [0.4, 0, 8]],
  [[0, -0.4, 8], [0, 0.4, 8]],
];

export class Viewfinder {
  #guides = html("canvas");
  #picture = html("img", { alt: "Memory, as the camera would see it", draggable: "false", hidden: "" });
  /** Those of the present outline, by frame. */
  #pictures = new Map();

  /** `pictureAt(frame)` gives a picture's address, and `onAim(point)` is called with fractions of the view. */
  constructor(pictureAt, onAim) {
    this.pictureAt = pictureAt;
    this.element = html("div", { class: "pv-viewfinder" }, this.#guides, this.#picture);
    this.element.addEventListener("click", (event) => {
      if (!this.element.classList.contains("pv-aiming") || event.target.matches("button")) return;
      this.toggleAim();
      onAim(this.#pointAt(event));
    });
  }

  toggleAim() {
    this.element.classList.toggle("pv-aiming");
  }

  forget() {
    this.#pictures = new Map();
  }

  /** `frame` is null if there is no world to show. */
  show({ pose, lens }, frame) {
    const [fx, fy, cx, cy] = lens;
    const width = Math.round(Math.sqrt((PIXELS * fy) / fx));
    const height = Math.round(PIXELS / width);
    Object.assign(this.#guides, { width, height });
    this.#picture.hidden = frame === null || !this.#picture.src;
    if (frame !== null) return void this.#fetch(frame);
    const project = ([x, y, z]) => [width * (cx + (fx * x) / z), height * (cy + (fy * y) / z)];
    const context = this.#guides.getContext("2d");
    stroke(context, "#4a4e5888", floor(pose), pose, project);
    stroke(context, "#5ecc80", LANDMARK, pose, project);
  }

  /** If it fails, so does the survey, which says why. */
  #fetch = latest(async (frame) => {
    const pictures = this.#pictures;
    const picture = pictures.get(frame) ?? (await this.pictureAt(frame).catch(() => null));
    pictures.set(frame, picture);
    if (picture && pictures === this.#pictures) Object.assign(this.#picture, { src: picture, hidden: false });
  });

  /** The picture keeps its shape, and so may not fill its box. */
  #pointAt(event) {
    const wider = this.element.clientWidth / this.element.clientHeight / (this.#guides.width / this.#guides.height);
    const stretch = [Math.max(wider, 1), Math.max(1 / wider, 1)];
    const inPicture = (share, axis) => Math.min(Math.max(0.5 + (share - 0.5) * stretch[axis], 0), 1);
    return pointerAt(event, this.element).map(inPicture);
  }
}

function floor(pose) {
  const [x, , z] = position(pose).map(Math.round);
  return Array.from({ length: 2 * GRID_REACH + 1 }, (_, line) => line - GRID_REACH).flatMap((offset) => [
    [-GRID_REACH, GRID_REACH].map((end) => [x + offset, EYE_HEIGHT, z + end]),
    [-GRID_REACH, GRID_REACH].map((end) => [x + end, EYE_HEIGHT, z + offset]),
  ]);
}

function stroke(context, colour, lines, pose, project) {
  context.beginPath();
  for (const line of lines) {
    const [near, far] = line.map((end) => toCamera(pose, ...end)).sort((a, b) => a[2] - b[2]);
    if (far[2] <= NEAR) continue;
    const behind = near[2] < NEAR ? (NEAR - near[2]) / (far[2] - near[2]) : 0;
    context.moveTo(...project(near.map((value, axis) => value + behind * (far[axis] - value))));
    context.lineTo(...project(far));
  }
  context.strokeStyle = colour;
  context.stroke();
}
