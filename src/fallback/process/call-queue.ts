import { FerryError } from "../../ir/error.js";
import type { CallSignal } from "../../support/call-signal.js";

export const MAX_WAITING_CALLS = 1024;

export type CallQueue = <T>(signal: CallSignal, work: () => Promise<T>) => Promise<T>;

/** Runs calls one at a time, in order. An aborted call rejects at once; if it was still waiting, it is never run. */
export function createCallQueue(maxWaiting = MAX_WAITING_CALLS): CallQueue {
  // A Set would keep finished calls and their tensors, in its outgrown tables, until a full collection.
  const waiting: (() => Promise<void>)[] = [];
  let busy = false;

  async function drain(): Promise<void> {
    busy = true;
    for (let turn = waiting.shift(); turn; turn = waiting.shift()) await turn();
    busy = false;
  }

  return (signal, work) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      if (waiting.length >= maxWaiting) {
        const message = `the model is overloaded: ${maxWaiting} calls are waiting (maxQueue)`;
        throw new FerryError("RESOURCE_EXHAUSTED", message, { fault: "sidecar", limit: "maxQueue" });
      }
      const leave = (): void => {
        const at = waiting.indexOf(turn);
        if (at >= 0) waiting.splice(at, 1);
        reject(signal.reason);
      };
      const turn = (): Promise<void> =>
        work()
          .then(resolve, reject)
          .finally(() => signal.removeEventListener("abort", leave));
      signal.addEventListener("abort", leave);
      waiting.push(turn);
      if (!busy) void drain();
    });
}
