// A card for each step, with a button to re-roll it, and its takes as thumbnails or large in a player.

import { html, replaceControls, showDialog } from "../dom.js";
import { Player } from "../player/player.js";

const MOST_STEPS = 100;

export class Takes {
  #shown;

  /** `onKey(key)` is called to re-roll a step or to pick a take. `clipOf(key)` describes the take that a key picks. */
  constructor({ onKey, clipOf, pictureOf }) {
    Object.assign(this, { onKey, clipOf, pictureOf });
    this.element = html("div", { class: "pv-takes pv-scrolls" });
  }

  /** `takes` lists those of each step, in the order made, as far as a run has come. It is null if that isn't known. */
  draw(steps, takes) {
    const shown = JSON.stringify([steps, takes]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    const cards = steps.slice(0, MOST_STEPS).map((step, number) => this.#card(step, number, takes && (takes[number] ?? [])));
    replaceControls(this.element, ...cards.filter((_, number) => steps[number].kind !== "prompt"));
  }

  #card({ text, rolls }, step, takes) {
    const pick = ({ seed }) => rolls && this.onKey({ action: "pick", step, seed });
    const row = (takes ?? []).map((take, number) => {
      const title = `Take ${number + 1}, with ${take.seed === null ? "the node's seed" : `seed ${take.seed}`}`;
      const parts = [html("img", { src: take.picture, alt: title }), html("b", {}, `${number + 1}`)];
      return button({ title, "aria-pressed": take.chosen }, parts, () => pick(take));
    });
    if (takes && !takes.some((take) => take.chosen)) row.push(html("span", { class: "pv-unmade" }, "not run"));
    const reroll = () => this.onKey({ action: "reroll", step });
    const actions = [
      rolls ? button({ title: "Give this step a new seed. Then press Run." }, ["↻ re-roll"], reroll) : "",
      takes?.length ? button({ title: "Play the takes large." }, ["▶ view"], () => this.#view(text, step, takes, pick)) : "",
    ];
    const parts = [html("div", { title: text }, text), html("div", {}, ...row, html("span", { class: "pv-actions" }, ...actions))];
    return html("div", { class: "pv-step" }, ...parts);
  }

  #view(text, step, takes, pick) {
    const player = new Player({ pictureOf: this.pictureOf });
    let shown;
    const show = (take) =>
      player.during(async () => {
        shown = take;
        tabs.forEach((tab, number) => tab.setAttribute("aria-pressed", takes[number] === take));
        const before = await this.clipOf({ action: "pick", step, seed: take.seed });
        if (shown === take) player.show({ before });
      });
    const tabs = takes.map((take, number) => button({ tabindex: 0 }, [`Take ${number + 1}`], () => show(take)));
    const use = button({ tabindex: 0 }, ["Use this take"], () => {
      dialog.close();
      pick(shown);
    });
    const dialog = showDialog([html("span", {}, text), ...tabs, use], player.element);
    show(takes.find((take) => take.chosen) ?? takes.at(-1)).then(() => player.play());
  }
}

function button(attributes, content, onClick) {
  const element = html("button", { type: "button", tabindex: -1, ...attributes }, ...content);
  element.addEventListener("click", onClick);
  return element;
}
