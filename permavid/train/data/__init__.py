"""From clips to batches. Every draw follows from the seed and the step, so a run has no data state to lose."""
