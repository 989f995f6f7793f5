// Settings that belong to a whole process, so only `serve` applies them. The library leaves its host's process alone.
import { AsyncResource } from "node:async_hooks";
import { getHeapStatistics, setFlagsFromString } from "node:v8";

const SAMPLE_MS = 250;
/** A change in buffer memory between two samples that only large messages cause. */
const CHURN_BYTES = 8 * 2 ** 20;
/** Samples without churn after which large messages are taken to have stopped. */
const CALM_SAMPLES = 40;

let isTuned = false;

/** Whether the process is the sidecar's own. */
export function isProcessTuned(): boolean {
  return isTuned;
}

export function tuneProcess(): void {
  isTuned = true;
  // Little outlives a call, so waking other threads to collect the young objects costs more than it saves.
  setFlagsFromString("--no-parallel-scavenge");
  if (!process.execArgv.some((flag) => /^--heap.growing.percent/.test(flag))) paceHeap();
  if (Number.parseInt(process.versions.node, 10) < 24) bindCheaply();
}

/**
 * By its own guess V8 lets the heap grow to up to four times what is live before it collects, so resident memory
 * wanders by a hundred megabytes under a steady load. A factor of two keeps it level. But buffers count toward that
 * growth, and V8 frees young ones only once they add up to 32 MB: with less room than that, every few large
 * messages would set off a full collection. So the factor is four while they flow.
 */
function paceHeap(): void {
  const growBy = (percent: number): void => setFlagsFromString(`--heap-growing-percent=${percent}`);
  let lastBytes = getHeapStatistics().external_memory;
  let calm = CALM_SAMPLES;
  growBy(100);
  setInterval(() => {
    const bytes = getHeapStatistics().external_memory;
    const churns = Math.abs(bytes - lastBytes) > CHURN_BYTES;
    if (churns && calm >= CALM_SAMPLES) growBy(300);
    calm = churns ? 0 : calm + 1;
    if (calm === CALM_SAMPLES) growBy(100);
    lastBytes = bytes;
  }, SAMPLE_MS).unref();
}

/**
 * node:http2's client binds a function for each request. Node's `bind` gives it a deprecated `asyncResource` accessor
 * (DEP0172), made in a way that keeps the stream and its messages alive until the next full collection. This one leaves
 * that out, which saves about a sixth of the CPU of a small call on Node 20. On Node 24 the stream is kept either way.
 */
function bindCheaply(): void {
  function bind(this: AsyncResource, run: (...args: unknown[]) => unknown, thisArg?: unknown): unknown {
    const resource = this;
    function bound(this: unknown, ...args: unknown[]): unknown {
      return resource.runInAsyncScope(run, thisArg === undefined ? this : thisArg, ...args);
    }
    return run.length === 0 ? bound : Object.defineProperty(bound, "length", { value: run.length });
  }
  AsyncResource.prototype.bind = bind as AsyncResource["bind"];
}
