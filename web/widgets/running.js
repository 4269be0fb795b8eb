// Runs a part of the workflow for a widget that needs its result.

import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { latest } from "../latest.js";
import { promptId } from "./graph.js";
import { request } from "./host.js";

const VIEW = "permavid_look";

/** Makes the world that comes into the first of these nodes that has one, and runs nothing after it. */
export function runUpTo(...nodes) {
  return runWorld((prompt) => nodes.map((node) => node && prompt[promptId(node)]?.inputs.world).find(Boolean));
}

/** Makes the world that a node puts out. */
export function runThrough(node) {
  return runWorld(() => [promptId(node), 0]);
}

/** Runs an output node, and gives what it then shows. */
export async function runOutput(node) {
  return run(await app.graphToPrompt(), promptId(node));
}

/** ComfyUI runs only what an output node needs, so one is added to the prompt. */
async function runWorld(linkIn) {
  const prompt = await app.graphToPrompt();
  const world = linkIn(prompt.output);
  if (!world) throw new Error("Connect a world to this node.");
  prompt.output[VIEW] = { class_type: "PermaVidView", inputs: { world, frame: -1 } };
  await run(prompt, VIEW);
}

/** The whole graph is sent, so that the server keeps its other nodes in the cache. */
async function run(prompt, target) {
  const { prompt_id: id } = await api.queuePrompt(0, prompt, { partialExecutionTargets: [target] }).catch(explain);
  await leavesQueue(id);
  const { [id]: job } = await (await request(`/history/${id}`)).json();
  const [, failure] = job?.status.messages.find(([kind]) => kind === "execution_error") ?? [];
  if (failure) throw new Error(failure.exception_message);
  return job?.outputs[target];
}

/** A job that is deleted from the queue, or lost in a restart, sends no event of its own. The queue's status changes. */
function leavesQueue(id) {
  const listening = new AbortController();
  return new Promise((resolve, reject) => {
    const check = latest(async () => {
      const queue = await (await request("/queue")).json();
      if (![...queue.queue_running, ...queue.queue_pending].some((job) => job[1] === id)) resolve();
    });
    api.addEventListener("status", () => check().catch(reject), { signal: listening.signal });
    check().catch(reject);
  }).finally(() => listening.abort());
}

function explain(error) {
  const [fault] = Object.values(error.response?.node_errors ?? {}).flatMap((node) => node.errors);
  throw fault ? new Error(`${fault.message} (${fault.details})`) : error;
}
