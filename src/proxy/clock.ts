import { amend } from "../ir/amend.js";
import type { CallContext } from "../ir/backend.js";
import { Abortable } from "../ir/call-signal.js";

/** Time, passed in so that tests of the policies need no sleeps. */
export interface Clock {
  now(): number;
  /** Returns a function that cancels the timer. */
  after(delayMs: number, action: () => void): () => void;
}

export const SYSTEM_CLOCK: Clock = {
  now: Date.now,
  after(delayMs: number, action: () => void): () => void {
    const timer = setTimeout(action, delayMs);
    return () => clearTimeout(timer);
  },
};

/** The same call with only a share of the time that it has left. */
export function withShareOfDeadline(context: CallContext, share: number, clock: Clock): CallContext {
  if (context.deadlineMs === undefined) return context;
  const nowMs = clock.now();
  return amend(context, { deadlineMs: nowMs + Math.floor((context.deadlineMs - nowMs) * share) });
}

/** For work that the sidecar starts by itself. The target's timeout bounds it. */
export function backgroundContext(): CallContext {
  return { signal: new Abortable(), headers: {} };
}
