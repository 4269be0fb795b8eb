// The path from above, with the first view facing up.

import { html, pointerAt, svg } from "../dom.js";
import { posesBetween, position, toWorld, viewAt } from "./poses.js";
import { paintPoints } from "./scenery.js";

const MARGIN = 34;
const LEAST_METRES = 5;
const HEADROOM = 0.8; // Metres above the highest camera at which ceilings are cut off.
const [SPREAD, LARGEST_POINT] = [0.06, 16];
/** A square of the map of this many pixels is a wall or a post if its points rise by that many metres. */
const [WALL_CELL, WALL_HEIGHT] = [3, 0.4];
const MOST_FRUSTA = 60;
const [ZOOM_STEP, MOST_ZOOM] = [1.5, 12];

export class TopMap {
  #zoom = 1;

  constructor() {
    this.ground = html("canvas");
    this.drawing = svg("svg");
    this.camera = svg("g", { class: "pv-camera" });
    this.collisions = svg("g", { class: "pv-collision" });
    this.element = html("div", { class: "pv-map" }, this.ground, this.drawing);
  }

  draw(outline, scenery) {
    Object.assign(this, { outline, scenery, width: this.element.clientWidth, height: this.element.clientHeight });
    this.#fit();
    this.#paintGround();
    const chunks = outline.chunks.filter((_, index, all) => index % Math.ceil(all.length / MOST_FRUSTA) === 0);
    this.drawing.replaceChildren(
      ...this.#grid(),
      this.#walls(),
      this.#trail("pv-past", outline.poses, 0, outline.start),
      ...[outline.start, ...chunks].map((frame) => this.#frustum("pv-frustum", viewAt(outline, frame), 20)),
      this.#trail("pv-path", outline.poses, outline.start, outline.end),
      this.#trail("pv-measured", outline.measured, outline.start, outline.end),
      ...outline.chunks.map((frame) => this.#dot("pv-join", viewAt(outline, frame), 2.5)),
      this.#dot("pv-start", viewAt(outline, outline.start), 4),
      ...outline.steps.filter((step) => step.kind === "edit").map((step, index) => this.#edit(step, index + 1)),
      this.camera,
      this.collisions,
    );
  }

  /** Takes effect at the next `draw`. */
  zoom(steps) {
    this.#zoom = Math.min(Math.max(this.#zoom * ZOOM_STEP ** steps, 1 / MOST_ZOOM), MOST_ZOOM);
  }

  show(view) {
    this.camera.replaceChildren(this.#frustum("", view, 30), this.#dot("", view, 3));
  }

  showCollisions(collisions) {
    if (!this.outline) return;
    const places = collisions.map(({ frame }) => this.#place(position(viewAt(this.outline, frame).pose)));
    this.collisions.replaceChildren(...places.map(([x, y]) => svg("path", { d: `M${x - 5} ${y - 5}l10 10m0 -10l-10 10` })));
  }

  /** The script's frame nearest to the pointer, if one is close. Of a turn on the spot, the one that faces it. */
  frameAt(event) {
    const [u, v] = pointerAt(event, this.element);
    const { frames, poses, start } = this.outline;
    let best = { distance: 24, frame: null };
    poses.forEach((pose, index) => {
      const [x, y] = this.#place(toWorld(pose, [0, 0, 12 / this.scale]));
      const distance = Math.hypot(x - u * this.width, y - v * this.height);
      if (frames[index] >= start && distance < best.distance) best = { distance, frame: frames[index] };
    });
    return best.frame;
  }

  /** Fits the path and the nearer scenery. Far walls would make the path tiny. */
  #fit() {
    const [x, z] = [0, 2].map((axis) => {
      const scenery = this.scenery.points.filter((_, index) => index % 48 === axis).sort();
      const middle = scenery.length ? [0.3, 0.6].map((share) => scenery[Math.floor(share * scenery.length)]) : [];
      const values = [...this.outline.poses.map((pose) => position(pose)[axis]), ...middle];
      const [low, high] = [Math.min(...values), Math.max(...values)];
      return { centre: (low + high) / 2, extent: Math.max(high - low, LEAST_METRES) };
    });
    const room = (pixels) => Math.max(pixels - 2 * MARGIN, MARGIN);
    this.scale = this.#zoom * Math.min(room(this.width) / x.extent, room(this.height) / z.extent);
    const [cameraX, , cameraZ] = position(this.outline.poses.at(-1));
    const pull = Math.min(1 / this.#zoom, 1); // Zooming in closes on the camera.
    this.centre = [cameraX + pull * (x.centre - cameraX), cameraZ + pull * (z.centre - cameraZ)];
  }

  #place([x, , z]) {
    return [this.width / 2 + (x - this.centre[0]) * this.scale, this.height / 2 - (z - this.centre[1]) * this.scale];
  }

  #paintGround() {
    Object.assign(this.ground, { width: this.width, height: this.height });
    const ceiling = this.#ceiling;
    // Ground that was seen from afar has few points, so those are drawn larger.
    const side = (x, z) => Math.min(2 + Math.round(SPREAD * Math.hypot(x, z) * this.scale), LARGEST_POINT);
    const place = (x, y, z) => (y > ceiling ? [...this.#place([x, y, z]), y, side(x, z)] : null);
    paintPoints(this.ground.getContext("2d"), this.scenery, place);
  }

  /** Seen from above, an upright surface is only a line of points, which the ground's colours would hide. */
  #walls() {
    const [{ points }, ceiling, cells] = [this.scenery, this.#ceiling, new Map()];
    for (let point = 0; point < points.length; point += 3) {
      const [x, y, z] = points.subarray(point, point + 3);
      if (y <= ceiling) continue;
      const corner = this.#place([x, y, z]).map((pixels) => pixels - (pixels % WALL_CELL)).join(" ");
      const [top, bottom] = cells.get(corner) ?? [y, y];
      cells.set(corner, [Math.min(top, y), Math.max(bottom, y)]);
    }
    const upright = [...cells].filter(([, [top, bottom]]) => bottom - top > WALL_HEIGHT);
    return svg("path", { class: "pv-wall", d: upright.map(([corner]) => `M${corner}h0`).join("") });
  }

  /** The height above which nothing is drawn. The y axis points down. */
  get #ceiling() {
    return Math.min(...this.outline.poses.map((pose) => position(pose)[1])) - HEADROOM;
  }

  #grid() {
    const decade = 10 ** Math.floor(Math.log10(26 / this.scale));
    const metres = [1, 2, 5, 10].map((factor) => factor * decade).find((length) => length * this.scale >= 26);
    const cell = metres * this.scale;
    const [x, y] = this.#place([0, 0, 0]);
    const lines = (through, size) => Array.from({ length: size / cell + 2 }, (_, n) => (through % cell) + n * cell);
    const columns = lines(x, this.width).map((at) => `M${at} 0V${this.height}`);
    const rows = lines(y, this.height).map((at) => `M0 ${at}H${this.width}`);
    return [
      svg("path", { class: "pv-grid", d: [...columns, ...rows].join("") }),
      svg("path", { class: "pv-ruler", d: `M8 ${this.height - 13}v4h${cell}v-4` }),
      svg("text", { x: cell + 14, y: this.height - 8 }, `${metres.toLocaleString("en")} m`),
    ];
  }

  #trail(kind, poses, first, last) {
    const points = posesBetween(this.outline, poses, first, last).map((pose) => this.#place(position(pose)));
    return svg("polyline", { class: kind, points: points.join(" ") });
  }

  #frustum(kind, { pose, lens: [fx, , cx] }, pixels) {
    const reach = pixels / this.scale;
    const edges = [-cx / fx, (1 - cx) / fx].map((slope) => [slope, 0, 1].map((v) => (v * reach) / Math.hypot(slope, 1)));
    const corners = [[0, 0, 0], ...edges].map((corner) => this.#place(toWorld(pose, corner)));
    return svg("polygon", { class: kind, points: corners.join(" ") });
  }

  #dot(kind, { pose }, r) {
    const [cx, cy] = this.#place(position(pose));
    return svg("circle", { class: kind, cx, cy, r });
  }

  /** A numbered pin in front of the view that is edited. Edits of one view line up. */
  #edit(step, number) {
    const [frame] = step.frames;
    const before = this.outline.steps.slice(0, this.outline.steps.indexOf(step));
    const pixels = 24 + 15 * before.filter((other) => other.frames[0] === frame).length;
    const { pose } = viewAt(this.outline, frame);
    const [[x1, y1], [x2, y2]] = [0, pixels].map((ahead) => this.#place(toWorld(pose, [0, 0, ahead / this.scale])));
    return svg(
      "g",
      { class: "pv-edit" },
      svg("line", { x1, y1, x2, y2 }),
      svg("circle", { cx: x2, cy: y2, r: 7 }),
      svg("text", { x: x2, y: y2 }, String(number)),
    );
  }
}
