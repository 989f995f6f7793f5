import { setTimeout as pause } from "node:timers/promises";
import { send } from "./send.mjs";

const MAX_CALLS = 20_000;
const TIMEOUT_MS = 120_000;

export function bounded(promise, what) {
  let timer;
  const expired = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`${what} took over ${TIMEOUT_MS} ms`)), TIMEOUT_MS);
  });
  return Promise.race([promise, expired]).finally(() => clearTimeout(timer));
}

/** Each caller sends its next call when it has a reply, until both `minCalls` and `durationMs` are reached. */
export async function closedLoop(side, call, { concurrency = 1, minCalls = 1, durationMs = 0 }) {
  const latenciesMs = [];
  const startMs = performance.now();
  let started = 0;
  async function caller() {
    while (started < MAX_CALLS && (started < minCalls || performance.now() - startMs < durationMs)) {
      started++;
      const sentMs = performance.now();
      latenciesMs.push((await send(side, call)) - sentMs);
    }
  }
  await bounded(Promise.all(Array.from({ length: concurrency }, caller)), call.path);
  return { latenciesMs, elapsedMs: performance.now() - startMs };
}

/** Calls are due at a fixed rate and timed from then, so a stall counts for every call that it holds up. */
export async function openLoop(side, call, { perSecond, durationMs }) {
  const startMs = performance.now();
  const calls = Array.from({ length: (durationMs * perSecond) / 1000 }, async (_, index) => {
    const dueMs = startMs + (index * 1000) / perSecond;
    // A timer may fire a little early.
    while (performance.now() < dueMs) await pause(dueMs - performance.now());
    return (await send(side, call)) - dueMs;
  });
  return {
    latenciesMs: await bounded(Promise.all(calls), call.path),
    elapsedMs: performance.now() - startMs,
  };
}
