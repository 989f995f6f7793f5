// Probes come in bursts, and some need no token. Passing each one on would let anybody flood the upstream.
import { LRUCache } from "lru-cache";
import { type Backend, type CallContext, contextWith, type ModelStatus } from "../../ir/backend.js";
import { LOOKUP_TIMEOUT_MS } from "../../ir/deadline.js";
import { BOUNDED_KEYS } from "../../support/bounded-keys.js";
import { Abortable } from "../../support/call-signal.js";
import type { Clock } from "../../support/clock.js";
import { headersKey } from "../../support/headers-key.js";

const MAX_QUESTIONS = 1000;
const WINDOW_MS = 1000;
/** A caller who asks now and then gets the present state. Past this many in a window, the last answer is reused. */
const REQUESTS_PER_WINDOW = 5;

interface Request<T> {
  readonly answer: Promise<T>;
  readonly signal: Abortable;
  readonly startMs: number;
  /** The window that it was made in, and its number there. */
  readonly windowEndMs: number;
  readonly count: number;
  waiting: number;
  isAnswered: boolean;
}

/** `key` is equal for questions that have one answer. The caller bounds the wait, by the signal of `context`. */
export type AskShared<T> = (
  key: string,
  context: CallContext,
  ask: (context: CallContext) => Promise<T>,
) => Promise<T>;

/** Equal questions share the request that is under way, which ends when the last of its callers has left. */
export function sharedAnswers<T>(clock: Clock): AskShared<T> {
  let latest: LRUCache<string, Request<T>> | undefined;

  function serves({ signal, isAnswered, count, windowEndMs, startMs }: Request<T>): boolean {
    if (signal.aborted) return false;
    if (isAnswered) return count >= REQUESTS_PER_WINDOW && clock.now() < windowEndMs;
    // A stream of new callers must not keep a hung request alive.
    return clock.now() < startMs + LOOKUP_TIMEOUT_MS;
  }

  function start(ask: (signal: Abortable) => Promise<T>, last: Request<T> | undefined): Request<T> {
    const startMs = clock.now();
    const signal = new Abortable();
    const sameWindow = last && startMs < last.windowEndMs;
    const request: Request<T> = {
      answer: ask(signal).finally(() => (request.isAnswered = true)),
      signal,
      startMs,
      windowEndMs: sameWindow ? last.windowEndMs : startMs + WINDOW_MS,
      count: sameWindow ? last.count + 1 : 1,
      waiting: 0,
      isAnswered: false,
    };
    return request;
  }

  return async (key, context, ask) => {
    context.signal.throwIfAborted();
    // Made on first use, since it reserves its room and most routes of a large table are never asked.
    latest ??= new LRUCache<string, Request<T>>({ max: MAX_QUESTIONS, ...BOUNDED_KEYS });
    const last = latest.get(key);
    const request =
      last && serves(last)
        ? last
        : start(
            (signal) => ask(contextWith(context, { signal, deadlineMs: undefined, memory: undefined })),
            last,
          );
    latest.set(key, request);
    const leave = (): void => {
      if (--request.waiting === 0 && !request.isAnswered) request.signal.abort(context.signal.reason);
    };
    request.waiting++;
    context.signal.addEventListener("abort", leave);
    return request.answer.finally(() => context.signal.removeEventListener("abort", leave));
  };
}

/** Shares the two questions that every readiness, status and health route comes down to. */
export function withSharedProbes(
  inner: Backend,
  listed: readonly string[] | undefined,
  clock: Clock,
): Backend {
  const keyOf = ({ headers }: CallContext): string => headersKey(headers, listed);
  const status = sharedAnswers<ModelStatus>(clock);
  const list = sharedAnswers<readonly string[]>(clock);
  return {
    ...inner,
    status(ref, context): Promise<ModelStatus> {
      const { model, version, label, method } = ref;
      const key = JSON.stringify([keyOf(context), context.bypassesFallback, model, version, label, method]);
      return status(key, context, (shared) => inner.status(ref, shared));
    },
    list: (context) => list(keyOf(context), context, inner.list),
  };
}
