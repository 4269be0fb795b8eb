// What the camera would see: the world's points once there has been a run, over a floor grid.

import { html } from "./dom.js";
import { position, toCamera } from "./poses.js";
import { paintPoints } from "./scenery.js";

const PIXELS = 320 * 180;
const NEAR = 0.05;
const EYE_HEIGHT = 1.6;
const GRID_REACH = 24;

export class Viewfinder {
  constructor() {
    this.guides = html("canvas");
    this.points = html("canvas");
    this.element = html("div", { class: "pv-viewfinder" }, this.guides, this.points);
  }

  show(pose, scenery) {
    const [fx, fy, cx, cy] = scenery.lens;
    const width = Math.round(Math.sqrt((PIXELS * fy) / fx));
    const height = Math.round(PIXELS / width);
    const project = ([x, y, z]) => [width * (cx + (fx * x) / z), height * (cy + (fy * y) / z), z];
    for (const canvas of [this.guides, this.points]) Object.assign(canvas, { width, height });
    const side = Math.ceil(1.3 * Math.sqrt(PIXELS / scenery.density));
    paintPoints(this.points.getContext("2d"), scenery, (x, y, z) => {
      const seen = toCamera(pose, x, y, z);
      return seen[2] > NEAR ? [...project(seen), side] : null;
    });
    const context = this.guides.getContext("2d");
    stroke(context, "#4a4e5888", floor(pose), pose, project);
    if (!scenery.points.length) stroke(context, "#5ecc80", firstPicture(scenery.lens), pose, project);
  }
}

function floor(pose) {
  const [x, , z] = position(pose).map(Math.round);
  return Array.from({ length: 2 * GRID_REACH + 1 }, (_, line) => line - GRID_REACH).flatMap((offset) => [
    [-GRID_REACH, GRID_REACH].map((end) => [x + offset, EYE_HEIGHT, z + end]),
    [-GRID_REACH, GRID_REACH].map((end) => [x + end, EYE_HEIGHT, z + offset]),
  ]);
}

/** A frame and a cross where the first view points, as a landmark. */
function firstPicture([fx, fy], distance = 8, share = 0.2) {
  const at = (u, v) => [(u * share * distance) / fx, (v * share * distance) / fy, distance];
  const corners = [at(-1, -1), at(1, -1), at(1, 1), at(-1, 1)];
  const sides = corners.map((corner, index) => [corner, corners.at(index - 1)]);
  return [...sides, [at(-0.12, 0), at(0.12, 0)], [at(0, -0.2), at(0, 0.2)]];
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
