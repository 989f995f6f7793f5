import { setImmediate as nextTurn } from "node:timers/promises";

/** A computation that yields wherever it may be paused, so that one piece of code serves both ways of running it. */
export type Work<T> = Generator<void, T>;

/** Elements between two yields: well under a millisecond. */
export const STEP = 4096;
const SLICE_MS = 2;

export function runAtOnce<T>(work: Work<T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

export async function runInSlices<T>(work: Work<T>): Promise<T> {
  for (let sinceMs = performance.now(); ; ) {
    const step = work.next();
    if (step.done) return step.value;
    if (performance.now() - sinceMs < SLICE_MS) continue;
    await nextTurn();
    sinceMs = performance.now();
  }
}
