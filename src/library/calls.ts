// The life of a program's calls: their signals and timeouts, and the wait for them at close.

import type { CallContext } from "../ir/backend.js";
import { within } from "../ir/deadline.js";
import { FerryError, invalid, toFerryError } from "../ir/error.js";
import { Abortable } from "../support/call-signal.js";
import { SYSTEM_CLOCK } from "../support/clock.js";
import { entriesOf } from "./to-request.js";
import type { CallOptions } from "./types.js";

const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export interface Calls {
  run<T>(options: CallOptions, work: (context: CallContext) => Promise<T>): Promise<T>;
  /** Refuses new calls, and ends those that are still running after `graceMs`. */
  drain(graceMs: number): Promise<void>;
}

function ignore(): void {}

export function trackCalls(): Calls {
  const running = new Map<Abortable, Promise<void>>();
  const closedError = (): FerryError =>
    new FerryError("UNAVAILABLE", "close() has been called", { fault: "sidecar" });
  let closed = false;

  async function run<T>(options: CallOptions, work: (context: CallContext) => Promise<T>): Promise<T> {
    if (closed) throw closedError();
    const { signal, timeoutMs, headers = {} } = options;
    if (timeoutMs !== undefined && !(typeof timeoutMs === "number" && timeoutMs <= MAX_TIMEOUT_MS))
      throw invalid(`"timeoutMs" must be a number of at most ${MAX_TIMEOUT_MS}`);
    if (signal !== undefined && !(signal instanceof AbortSignal))
      throw invalid('"signal" must be an AbortSignal');
    if (signal?.aborted) throw abortError(signal);
    const own = new Abortable();
    const context = {
      signal: own,
      headers: Object.fromEntries(
        entriesOf("headers", headers).map(([name, value]) => [name.toLowerCase(), value]),
      ),
    };
    const onAbort = (): void => own.abort(abortError(signal as AbortSignal));
    signal?.addEventListener("abort", onAbort);
    try {
      const call =
        timeoutMs === undefined ? work(context) : within(Math.ceil(timeoutMs), context, SYSTEM_CLOCK, work);
      // V8 keeps what a Map has held until a full collection, so it must not lead to the reply.
      running.set(own, call.then(ignore, ignore));
      return await call;
    } catch (error) {
      throw toFerryError(error);
    } finally {
      running.delete(own);
      signal?.removeEventListener("abort", onAbort);
    }
  }

  async function drain(graceMs: number): Promise<void> {
    closed = true;
    const cancelTimer = SYSTEM_CLOCK.after(graceMs, () => {
      for (const own of running.keys()) own.abort(closedError());
    });
    await Promise.all(running.values());
    cancelTimer();
  }

  return { run, drain };
}

/** `AbortSignal.timeout` is a deadline; any other abort is the caller leaving. */
function abortError({ reason }: AbortSignal): FerryError {
  const code = reason?.name === "TimeoutError" ? "DEADLINE_EXCEEDED" : "CANCELLED";
  return new FerryError(code, "the call's signal was aborted", { cause: reason });
}
