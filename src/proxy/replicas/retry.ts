import { type CallContext, contextWith } from "../../ir/backend.js";
import type { InferRequest, ModelRef, Way } from "../../ir/call.js";
import { type FerryError, toFerryError } from "../../ir/error.js";
import type { Clock } from "../../support/clock.js";
import type { Attempt, Balancer, Reachable } from "./balance.js";
import { judgeNotFound } from "./judge-not-found.js";
import type { Replica } from "./replica.js";

/** The most retries that can be saved up, and what a route starts with. */
const RESERVE = 100;

export interface RetrySettings {
  /** Including the first. */
  readonly attempts: number;
  readonly backoffMs: number;
  /** Retries earned by a hundred calls. */
  readonly budgetPercent: number;
}

export interface RetryOptions extends RetrySettings {
  readonly idempotent: boolean | undefined;
  /** Something else answers for a model that the upstream lacks. */
  readonly hasFallback: boolean;
  readonly clock: Clock;
}

/** All the replicas of an upstream. */
export interface Replicas extends Reachable, Pick<Balancer, "ask" | "count" | "states"> {
  /** Makes a call, with as many attempts as it needs and is allowed. `ref` is the model that it runs, if any. */
  send<T>(ref: ModelRef | undefined, context: CallContext, way: Way, run: Attempt<T>): Promise<T>;
}

export function withEffectsOf({ targets }: InferRequest, context: CallContext): CallContext {
  return targets?.length ? contextWith(context, { hasEffects: true }) : context;
}

/** Whether running the call once more cannot apply its effects twice. An unset `idempotent` leaves that to the call. */
export function mayRepeat(
  { sequence, hasEffects }: Pick<CallContext, "sequence" | "hasEffects">,
  error: FerryError,
  idempotent: boolean | undefined,
): boolean {
  if (error.isFinal) return false;
  if (sequence) return error.turnedAway === "refused";
  return (idempotent ?? !hasEffects) || !error.sent || error.turnedAway !== undefined;
}

/** Repeats a call that found the upstream unavailable, on another replica where there is one. */
export function withRetries(inner: Balancer, options: RetryOptions): Replicas {
  const { attempts, backoffMs, budgetPercent, idempotent, hasFallback, clock } = options;
  let budget = RESERVE;

  /** The replica that says NOT_FOUND is the one to ask, since another may have other models. */
  function judging<T>(ref: ModelRef, run: Attempt<T>): Attempt<T> {
    return (endpoint, own) =>
      run(endpoint, own).catch(async (error: unknown) => {
        throw await judgeNotFound(error, endpoint, ref, own, clock);
      });
  }

  async function send<T>(
    ref: ModelRef | undefined,
    context: CallContext,
    way: Way,
    once: Attempt<T>,
  ): Promise<T> {
    const run = ref && hasFallback ? judging(ref, once) : once;
    budget = Math.min(RESERVE, budget + budgetPercent / 100);
    const tried: Replica[] = [];
    for (let attempt = 1; ; attempt++) {
      try {
        return await inner.attempt(context, way, run, tried);
      } catch (thrown) {
        const error = toFerryError(thrown);
        const waitMs = Math.random() * backoffMs * 2 ** (attempt - 1);
        // With none tried there was no replica to try, and waiting would only hold up the fallback.
        const transient = error.code === "UNAVAILABLE" && error.fault === "upstream" && tried.length > 0;
        const inTime =
          !context.signal.aborted && clock.now() + waitMs < (context.deadlineMs ?? Number.POSITIVE_INFINITY);
        const allowed = attempt < attempts && budget >= 1 && mayRepeat(context, error, idempotent);
        if (!transient || !inTime || !allowed) throw error;
        budget--;
        // The next attempt may fail with no request made, and this one's headers would not belong to that error.
        context.onReplyHeaders?.({});
        await new Promise<void>((resolve) => clock.after(waitMs, resolve));
      }
    }
  }

  return {
    ...inner,
    send,
    infer: (request, context) =>
      send(request, withEffectsOf(request, context), "translated", (endpoint, own) =>
        endpoint.infer(request, own),
      ),
  };
}
