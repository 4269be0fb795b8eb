// Puts the player on the nodes that work on a clip: to find a frame, to pick a thing in it, and to compare the result.

import { latest } from "../latest.js";
import { Player } from "../player/player.js";
import { describe, downstream } from "./graph.js";
import { addElement, address, ask, choose, refreshWithGraph, unsaved, widgetOf } from "./host.js";
import { runThrough, runUpTo } from "./running.js";

const [MIN_WIDTH, MIN_HEIGHT] = [440, 300];
const PICK = ["points", "box", "strokes"];

export const PLAYERS = ["PermaVidRemove", "PermaVidCut", "PermaVidReplay"];

/** The address of a frame of a clip that the server has described. */
export function pictureOf(clip, frame, layer = "frame") {
  return address(`/permavid/${layer}`, { clip: clip.id, frame });
}

export function addPlayer(node) {
  const removes = node.comfyClass === "PermaVidRemove";
  const frame = widgetOf(node, "frame");
  const show = (work) => player.during(work).then(refresh);
  const findMasks = latest(() => show(() => runThrough(node)));
  const player = new Player({
    pictureOf,
    onShow: () => show(() => runUpTo(node)),
    onFrame: frame && !removes && ((chosen) => choose(node, { frame: chosen })),
    onPick:
      removes &&
      ((pick) => {
        const texts = PICK.map((name) => [name, pick[name] ? JSON.stringify(pick[name]) : ""]);
        choose(node, { frame: pick.frame, ...Object.fromEntries(texts) });
        if (texts.some(([, text]) => text)) findMasks();
      }),
  });
  const refresh = latest(async () => {
    if (!player.element.isConnected) return;
    const pick = Object.fromEntries(PICK.map((name) => [name, parsed(widgetOf(node, name)?.value)]));
    player.mark({ frame: frame?.value, ...pick });
    await ask("clips", describe({ node, replay: downstream(node, "PermaVidReplay") })).then(
      (clips) => player.show(clips),
      (error) => player.say(error.message),
    );
  });
  unsaved(addElement(node, "permavid_player", player.element, { getMinHeight: () => MIN_HEIGHT }));
  node.setSize([Math.max(node.size[0], MIN_WIDTH), node.computeSize()[1]]);
  node.showClip = () => show(() => runUpTo(node));
  new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && refresh()).observe(player.element);
  refreshWithGraph(node, refresh);
}

/** A clip that has just been uploaded is tracked at once, if a player is waiting for it. */
export function showNewClip(footage) {
  if (footage.comfyClass !== "PermaVidFootage") return;
  (downstream(footage, "PermaVidRemove") ?? downstream(footage, "PermaVidCut"))?.showClip();
}

/** Text that the user has mistyped draws nothing. The node says what is wrong with it when it runs. */
function parsed(text) {
  try {
    const value = JSON.parse(text);
    return Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
