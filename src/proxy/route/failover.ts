import { type Backend, type CallContext, contextWith, isReady, type ModelStatus } from "../../ir/backend.js";
import type { ModelRef } from "../../ir/call.js";
import type { FallbackCause } from "../../ir/call-record.js";
import { withShareOfDeadline } from "../../ir/deadline.js";
import { type ErrorCode, FerryError, toFerryError } from "../../ir/error.js";
import type { Clock } from "../../support/clock.js";
import type { Log } from "../../support/log.js";
import type { Target } from "../binding/binding.js";
import { mayRepeat } from "../replicas/retry.js";
import { withdrawable } from "../target/reply-headers.js";

/** The upstream's part of the caller's time; the rest is kept for the fallback. */
const UPSTREAM_SHARE = 0.7;
const REASONS: Partial<Record<ErrorCode, FallbackCause["reason"]>> = {
  UNAVAILABLE: "outage",
  DEADLINE_EXCEEDED: "timeout",
  NOT_FOUND: "missing_model",
};

export interface FailoverOptions {
  /** Whether a call that may have reached the first side can run again at the second. Unset leaves that to the call. */
  readonly idempotent: boolean | undefined;
  readonly clock: Clock;
  readonly log: Log;
  /** What the log and errors call the two sides. */
  readonly roles?: { readonly first: string; readonly second: string };
  readonly onFailover?: (model: string, code: ErrorCode) => void;
}

/** Hands a call from a first side to a second. Relayed and translated calls share one, so an outage is logged once. */
export interface Failover {
  /** `neverRan` tells of other failures after which the second side is asked. `second` may rethrow the `cause`. */
  run<T>(
    ref: ModelRef,
    context: CallContext,
    first: (context: CallContext) => Promise<T>,
    second: (context: CallContext, cause: FerryError) => Promise<T>,
    neverRan?: (error: FerryError) => Promise<boolean>,
  ): Promise<T>;
  /** The first side's status if it is ready, and else the second's. */
  status(first: Backend, second: Backend, ref: ModelRef, context: CallContext): Promise<ModelStatus>;
}

const ROLES = { first: "upstream", second: "fallback" };

/** The second side answers when the first is down, too slow, or lacks the model or a route to it. */
export function createFailover({
  idempotent,
  clock,
  log,
  roles = ROLES,
  onFailover,
}: FailoverOptions): Failover {
  let failedOver = false;
  return {
    async run<T>(
      { model }: ModelRef,
      context: CallContext,
      first: (context: CallContext) => Promise<T>,
      second: (context: CallContext, cause: FerryError) => Promise<T>,
      neverRan?: (error: FerryError) => Promise<boolean>,
    ): Promise<T> {
      const tried = withdrawable(withShareOfDeadline(context, UPSTREAM_SHARE, clock));
      try {
        const result = await first(tried.context);
        if (failedOver) log.info({ model }, `the ${roles.first} is serving again`);
        failedOver = false;
        return result;
      } catch (thrown) {
        const error = toFerryError(thrown);
        if (context.signal.aborted) throw error;
        const reason = whyCannotServe(error);
        const isOutage = reason !== undefined && mayRepeat(context, error, idempotent);
        if (!isOutage && !(await neverRan?.(error))) throw error;
        if (isOutage && !failedOver)
          log.warn(
            { model, code: error.code, reason, replica: error.failedAt?.replica },
            `the ${roles.second} is taking over`,
          );
        failedOver ||= isOutage;
        onFailover?.(model, error.code);
        tried.withdraw();
        const own =
          reason && roles === ROLES ? tellingOfFallback(context, { reason, code: error.code }) : context;
        return second(own, error).catch((next: unknown) =>
          Promise.reject(next === error ? error : bothFailed(error, toFerryError(next), roles.second)),
        );
      }
    },
    async status(first, second, ref, context): Promise<ModelStatus> {
      const own = await first
        .status(ref, withShareOfDeadline(context, UPSTREAM_SHARE, clock))
        .catch(() => undefined);
      return own && isReady(own) ? own : second.status(ref, context);
    },
  };
}

/** The upstream, with the fallback behind it for the calls that it covers. */
export function withFallback(upstream: Backend, fallback: Target, failover: Failover): Backend {
  return {
    ...upstream,
    infer: (request, context) =>
      context.sequence || !fallback.coversVersion(request)
        ? upstream.infer(request, context)
        : failover.run(
            request,
            context,
            (own) => upstream.infer(request, own),
            (own) => fallback.infer(request, own),
          ),
    status: (ref, context) =>
      fallback.coversVersion(ref)
        ? failover.status(upstream, fallback, ref, context)
        : upstream.status(ref, context),
  };
}

export function cannotServe(error: FerryError): boolean {
  return whyCannotServe(error) !== undefined;
}

function whyCannotServe({ fault, code, turnedAway }: FerryError): FallbackCause["reason"] | undefined {
  if (fault !== "upstream") return undefined;
  return turnedAway === "noRoute" ? "no_route" : REASONS[code];
}

/** The record is told only when the fallback is asked, since a relayed call may turn out to have no translation. */
function tellingOfFallback(context: CallContext, cause: FallbackCause): CallContext {
  const onTarget: CallContext["onTarget"] = (role) => {
    if (role === "fallback") context.record?.fellBack(cause);
    context.onTarget?.(role);
  };
  return contextWith(context, { onTarget });
}

function bothFailed(first: FerryError, second: FerryError, role: string): FerryError {
  return new FerryError(
    second.code,
    `${second.message} (from the ${role}, called because: ${first.message})`,
    second,
  );
}
