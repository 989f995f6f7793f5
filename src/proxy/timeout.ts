import { amend } from "../ir/amend.js";
import type { Backend, CallContext } from "../ir/backend.js";
import { Abortable } from "../ir/call-signal.js";
import { FerryError } from "../ir/error.js";
import type { Clock } from "./clock.js";

/** Metadata and status are cheap to answer, and a call may be waiting behind them. */
export const LOOKUP_TIMEOUT_MS = 2000;

/** Bounds every attempt by `timeoutMs` and by the caller's deadline, and tells the target which came first. */
export function withTimeout(inner: Backend, timeoutMs: number, clock: Clock): Backend {
  const lookupMs = Math.min(timeoutMs, LOOKUP_TIMEOUT_MS);
  return {
    infer: (request, context) =>
      within(timeoutMs, context, clock, (bounded) => inner.infer(request, bounded)),
    describe: (ref, context) => within(lookupMs, context, clock, (bounded) => inner.describe(ref, bounded)),
    status: (ref, context) => within(lookupMs, context, clock, (bounded) => inner.status(ref, bounded)),
    list: (context) => within(lookupMs, context, clock, (bounded) => inner.list(bounded)),
  };
}

/** Settles when the time is up or the caller leaves, whether or not `run` heeds its signal. */
export function within<T>(
  timeoutMs: number,
  context: CallContext,
  clock: Clock,
  run: (context: CallContext) => Promise<T>,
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
      run(amend(context, { signal, deadlineMs: nowMs + allowedMs })).then(succeed, fail);
    } catch (error) {
      fail(error);
    }
  });
}
