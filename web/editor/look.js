// Runs the node that begins a world, and nothing after it, to get its sketch.

const PROMPT_OUTPUT = 2;
const ENDINGS = ["execution_success", "execution_error", "execution_interrupted"];

/** The whole graph is sent, so that the server keeps its other nodes in the cache. */
export async function look(app, api, origin) {
  const prompt = await app.graphToPrompt();
  prompt.output.permavid_view = { class_type: "PermaVidView", inputs: { world: [String(origin.id), 0], frame: 0 } };
  prompt.output.permavid_look = { class_type: "PreviewAny", inputs: { source: ["permavid_view", PROMPT_OUTPUT] } };
  const queued = api.queuePrompt(0, prompt, { partialExecutionTargets: ["permavid_look"] }).catch(explain);
  const outputs = await outputsOf(api, queued);
  // Later frontends show no output of a job that they didn't queue themselves.
  const stillOpen = app.rootGraph.getNodeById(origin.id) === origin;
  if (stillOpen && outputs[origin.id]) app.nodeOutputs[origin.id] = outputs[origin.id];
}

/** A job can end before the request that queued it is answered, so this listens from the start. */
function outputsOf(api, queued) {
  const outputs = {};
  const listening = new AbortController();
  return new Promise((resolve, reject) => {
    const on = (type, heard) => {
      const listener = ({ detail }) => queued.then((job) => job.prompt_id === detail.prompt_id && heard(detail), reject);
      api.addEventListener(type, listener, { signal: listening.signal });
    };
    on("executed", ({ node, output }) => (outputs[node] = output));
    for (const ending of ENDINGS) {
      on(ending, ({ exception_message }) => (exception_message ? reject(new Error(exception_message)) : resolve(outputs)));
    }
    queued.catch(reject);
  }).finally(() => listening.abort());
}

function explain(error) {
  const [fault] = Object.values(error.response?.node_errors ?? {}).flatMap((node) => node.errors);
  throw fault ? new Error(`${fault.message} (${fault.details})`) : error;
}
