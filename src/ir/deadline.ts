// How long a call may take: sharing out its deadline, and ending it when the time is up.
import { Abortable } from "../support/call-signal.js";
import type { Clock } from "../support/clock.js";
import { type CallContext, contextWith } from "./backend.js";
import { FerryError } from "./error.js";

/** Metadata and status are cheap to answer, and a call may be waiting behind them. */
export const LOOKUP_TIMEOUT_MS = 2000;

/** The same call with only a share of the time that it has left. */
export function withShareOfDeadline(context: CallContext, share: number, clock: Clock): CallContext {
  if (context.deadlineMs === undefined) return context;
  const nowMs = clock.now();
  return contextWith(context, { deadlineMs: nowMs + Math.floor((context.deadlineMs - nowMs) * share) });
}

/** For work that the sidecar starts by itself. The target's timeout bounds it. */
export function backgroundContext(): CallContext {
  return { signal: new Abortable(), headers: {} };
}

/** Settles when the time is up or the caller leaves, whether or not `run` heeds its signal. `run` may stop the timer. */
export function within<T>(
  timeoutMs: number,
  context: CallContext,
  clock: Clock,
  run: (context: CallContext, stopTimer: () => void) => Promise<T>,
): Promise<T> {
  const nowMs = clock.now();
  const allowedMs = Math.min(timeoutMs, (context.deadlineMs ?? Number.POSITIVE_INFINITY) - nowMs);
  const late = (): FerryError =>
    new FerryError(
      "DEADLINE_EXCEEDED",
      `no answer within ${Math.max(allowedMs, 0)} ms (${allowedMs < timeoutMs ? "the caller's deadline" : "timeoutMs"})`,
      { fault: "upstream", sent: allowedMs > 0 },
    );
  if (context.signal.aborted) return Promise.reject(context.signal.reason);
  if (allowedMs <= 0) return Promise.reject(late());

  return new Promise((resolve, reject) => {
    const signal = new Abortable();
    const release = (): void => {
      cancelTimer();
      context.signal.removeEventListener("abort", onAbort);
    };
    const succeed = (result: T): void => {
      release();
      resolve(result);
    };
    const fail = (error: unknown): void => {
      release();
      reject(error);
    };
    const stop = (reason: unknown): void => {
      fail(reason);
      signal.abort(reason);
    };
    const onAbort = (): void => stop(context.signal.reason);
    const cancelTimer = clock.after(allowedMs, () => stop(late()));
    context.signal.addEventListener("abort", onAbort);
    try {
      run(contextWith(context, { signal, timeoutMs, deadlineMs: nowMs + allowedMs }), cancelTimer).then(
        succeed,
        fail,
      );
    } catch (error) {
      fail(error);
    }
  });
}
