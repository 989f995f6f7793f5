// A canary answers a share of a route's calls. A call that it fails goes to the stable side.

import { type CallContext, contextWith } from "../../ir/backend.js";
import type { InferRequest, InferResponse, ModelRef } from "../../ir/call.js";
import { type FerryError, toFerryError } from "../../ir/error.js";
import { isInShare } from "../../support/share.js";
import type { Target } from "../binding/binding.js";
import { mayRepeat } from "../replicas/retry.js";
import { cannotServe, createFailover, type Failover, type FailoverOptions } from "./failover.js";
import { isLastingRefusal } from "./watch.js";

/** How one side dealt with a call. */
export interface Attempt {
  readonly result: InferResponse | FerryError;
  readonly latencyMs: number;
}

export type AskStable = (later: Pick<CallContext, "signal" | "memory">) => Promise<Attempt>;

/** Sets the canary's weight from what it is told of the canary's calls. No method makes a caller wait, or throws. */
export interface Rollout {
  stageOf(model: string): { readonly state: "running" | "complete" | "rolledBack"; readonly weight: number };
  /** Offers a call that the canary has answered, or whose caller left while it waited for the canary. */
  sample(request: InferRequest, canary: Attempt, askStable: AskStable, context: CallContext): void;
  /** For a call that both sides have had already. */
  compare(request: InferRequest, canary: Attempt, stable: Attempt, context: CallContext): void;
  failed(model: string, error: FerryError): void;
  /** For a call that may not be repeated. */
  gaveNaN(model: string, output: string): void;
  /** For a relayed call that could not be translated, and so never reached the canary. */
  passedOver(model: string): void;
}

export interface CanaryOptions {
  readonly target: Target;
  /** The percentage of calls that it gets, unless a rollout decides that. */
  readonly weight: number;
  readonly rollout?: Rollout;
  /** Calls with one value of this header stay on one side. */
  readonly stickyHeader?: string;
  /** Told of each call that the canary failed, and the stable side got instead. */
  readonly onDiverted: FailoverOptions["onFailover"];
}

export interface Canary extends CanaryOptions {
  readonly failover: Failover;
  /** Whether a call that the canary may have run can run on the stable side too. Unset leaves that to the call. */
  readonly idempotent: boolean | undefined;
}

export function createCanary(canary: CanaryOptions, stable: Target, route: FailoverOptions): Canary {
  const idempotent = idempotentOnBothSides(canary.target, stable, route.idempotent);
  const roles = { first: "canary", second: "stable side" };
  const failover = createFailover({ ...route, idempotent, roles, onFailover: canary.onDiverted });
  return { ...canary, idempotent, failover };
}

/** A call that runs on both sides has its effects once if either side has none, as an embedded model has not. */
export function idempotentOnBothSides(
  canary: Target,
  stable: Target,
  ofRoute: boolean | undefined,
): boolean | undefined {
  return stable.options.role === "embedded" ? (ofRoute ?? true) : canary.options.idempotent;
}

export function weightOf({ weight, rollout }: Canary, { model }: ModelRef): number {
  return rollout ? rollout.stageOf(model).weight : weight;
}

/** The canary's rollout, while that is judging this model. */
export function watchingRollout({ rollout }: Canary, { model }: ModelRef): Rollout | undefined {
  return rollout?.stageOf(model).state === "complete" ? undefined : rollout;
}

/** Draws the side of one call. A change of weight would move a sequence away from its state, so that stays. */
export function goesToCanary(canary: Canary, ref: ModelRef, { headers, sequence }: CallContext): boolean {
  if (sequence) return false;
  const key = canary.stickyHeader === undefined ? undefined : headers[canary.stickyHeader];
  return isInShare(weightOf(canary, ref) / 100, key ? String(key) : undefined);
}

/** Asks the canary, and after any failure the stable side, unless that could apply the call's effects twice. */
export async function canaryFirst<T>(
  canary: Canary,
  ref: ModelRef,
  context: CallContext,
  toCanary: (context: CallContext) => Promise<T>,
  toStable: (context: CallContext) => Promise<T>,
): Promise<T> {
  const { target, failover, idempotent } = canary;
  const rollout = watchingRollout(canary, ref);
  let wasAsked = false;
  let hasRun = false;
  let stableFailure: FerryError | undefined;

  function first(own: CallContext): Promise<T> {
    const onTarget: CallContext["onTarget"] = (role) => {
      wasAsked = true;
      own.onTarget?.(role);
    };
    const onRan = (): void => {
      hasRun = true;
    };
    // What fails on the reply's way back, such as a hook, does not know that the call has run.
    return toCanary(contextWith(own, { onTarget, onRan })).catch((thrown: unknown) => {
      const error = toFerryError(thrown);
      throw hasRun && !error.sent ? error.with({ sent: true }) : error;
    });
  }

  async function mayDivert(error: FerryError): Promise<boolean> {
    if (error.isFinal) return false;
    // Once a rollout is complete, the canary is the judge of what is a bad call.
    if (canary.rollout && !rollout && isRefusal(error)) return lacksPin(target, error, ref, context);
    return mayRepeat(context, error, idempotent) || (!hasRun && lacksPin(target, error, ref, context));
  }

  async function divert(own: CallContext, cause: FerryError): Promise<T> {
    try {
      const answer = await toStable(own);
      if (wasAsked) rollout?.failed(ref.model, cause);
      else rollout?.passedOver(ref.model);
      return answer;
    } catch (thrown) {
      const error = toFerryError(thrown);
      // With the stable side gone, the canary's word that the call is wrong is the only one there is.
      stableFailure = cannotServe(error) && isRefusal(cause) ? cause : error;
      throw error;
    }
  }

  try {
    return await failover.run(ref, context, first, divert, mayDivert);
  } catch (thrown) {
    // Failover would add the canary's failure to the stable side's.
    if (stableFailure) throw stableFailure;
    const error = toFerryError(thrown);
    // With no answer of the stable side's to go by, a refusal may be the caller's own doing.
    if (error.fault !== "caller" && !error.isFinal && !context.signal.aborted)
      rollout?.failed(ref.model, error);
    throw error;
  }
}

/** Whether the canary has read the call and found it bad. */
function isRefusal(error: FerryError): boolean {
  return error.sent && error.fault === "caller" && isLastingRefusal(error, undefined);
}

/** Whether the canary has failed a call for lack of something that it pins, and so never ran it. */
async function lacksPin(
  target: Target,
  { code, fault }: FerryError,
  ref: ModelRef,
  context: CallContext,
): Promise<boolean> {
  return code !== "NOT_FOUND" && fault === "caller" && target.lacksPin(ref, context);
}
