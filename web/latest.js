/** Wraps slow work so that one call runs at a time. Of the calls that come meanwhile, only the last runs. */
export function latest(work) {
  let [running, waiting] = [false, undefined];
  return async (...values) => {
    waiting = values;
    if (running) return;
    running = true;
    try {
      while (waiting) {
        [values, waiting] = [waiting, undefined];
        await work(...values);
      }
    } finally {
      running = false;
    }
  };
}
