// The replicas of an upstream: which one gets a call, which are ejected, and when a call is tried again.

import { createHash } from "node:crypto";
import { type CallContext, type Endpoint, isReady, type ModelStatus } from "../../ir/backend.js";
import type { ModelRef, SequencePlace, ServedBy, Way } from "../../ir/call.js";
import { LOOKUP_TIMEOUT_MS, within } from "../../ir/deadline.js";
import { FerryError, invalid } from "../../ir/error.js";
import type { Clock } from "../../support/clock.js";
import { andThen, type Eventually, promised } from "../../support/eventually.js";
import { recordAttempt } from "./record-attempts.js";
import type { Replica, ReplicaState } from "./replica.js";
import { NO_ADDRESS, type ReplicaSet } from "./replica-set.js";

/** What a target calls. Whoever opened the connections closes them. */
export type Reachable = Omit<Endpoint, "close" | "relay">;

export type Attempt<T> = (endpoint: Endpoint, context: CallContext) => Promise<T>;

export interface Balancer extends Omit<Reachable, "infer"> {
  /** Makes one attempt at a call. It prefers the replicas that are not in `tried`, and adds those that it uses. */
  attempt<T>(context: CallContext, way: Way, run: Attempt<T>, tried: Replica[]): Eventually<T>;
  /** Asks the first replica that can be reached. */
  ask<T>(context: CallContext, run: (endpoint: Endpoint) => Promise<T>): Promise<T>;
  count(): Promise<number>;
  states(): ReplicaState[];
}

export interface BalanceOptions {
  /** What its attempts are recorded as. */
  readonly role: ServedBy;
  /** With no fallback, an ejected replica is a better bet than a certain error. */
  readonly hasFallback: boolean;
  readonly clock: Clock;
}

/** Sends each call to the replica with the fewest in flight, and on to the next if that one cannot be reached. */
export function balance(sets: readonly ReplicaSet[], { role, hasFallback, clock }: BalanceOptions): Balancer {
  const lone = sets.length === 1 ? sets[0] : undefined;
  // With one count, a question before each call would send every call to the same one of two replicas.
  const turns = { calls: 0, questions: 0 };

  function everyReplica(): Eventually<readonly Replica[]> {
    const found = lone
      ? lone.current()
      : Promise.all(sets.map((set) => set.current())).then((all) => all.flat());
    return andThen(found, (replicas) => {
      if (replicas.length === 0) throw unavailable(role, NO_ADDRESS);
      return replicas;
    });
  }

  /** Ties take turns. Only a call has replicas that it has `tried`. */
  function byLoad(
    all: readonly Replica[],
    context: CallContext,
    tried?: readonly Replica[],
  ): readonly Replica[] {
    const healthy = all.filter((replica) => !replica.isEjected());
    if (healthy.length === 0 && hasFallback && !context.bypassesFallback)
      throw unavailable(role, "every replica is ejected");
    const usable = healthy.length > 0 ? healthy : all;
    if (usable.length === 1) return usable;
    const first = turns[tried ? "calls" : "questions"]++ % usable.length;
    const wasTried = (replica: Replica): number => Number(tried?.includes(replica) ?? false);
    return [...usable.slice(first), ...usable.slice(0, first)].sort(
      (a, b) => wasTried(a) - wasTried(b) || a.outstanding() - b.outstanding(),
    );
  }

  async function ask<T>(context: CallContext, run: (endpoint: Endpoint) => Promise<T>): Promise<T> {
    const all = await everyReplica();
    return firstReached(role, byLoad(all, context), (replica) => replica.attempt(context, run));
  }

  async function status(ref: ModelRef, context: CallContext): Promise<ModelStatus> {
    // Each has a timeout of its own, since the first ready answer ends the caller's.
    const all = byLoad(await everyReplica(), context).map((replica) =>
      within(LOOKUP_TIMEOUT_MS, context, clock, (bounded) =>
        replica.attempt(bounded, (endpoint) => endpoint.status(ref, bounded)),
      ),
    );
    const ready = all.map(async (each) => (isReady(await each) ? each : Promise.reject()));
    return Promise.any(ready)
      .catch(() => Promise.any(all))
      .catch(() => all[0] as Promise<ModelStatus>);
  }

  return {
    carries: (sets[0] as ReplicaSet).carries,
    attempt: (context, way, run, tried) =>
      andThen(everyReplica(), (all) => {
        const order = context.sequence ? [holderOf(context.sequence, all)] : byLoad(all, context, tried);
        return firstReached(role, order, (replica) => {
          const facts = { side: role, replica: replica.address, way, isRetry: tried.length > 0 };
          tried.push(replica);
          context.onReplica?.(replica.address);
          return replica.attempt(context, (endpoint) =>
            recordAttempt(facts, context, (own) => run(endpoint, own)),
          );
        });
      }),
    ask,
    count: () =>
      promised(everyReplica).then(
        ({ length }) => length,
        () => 0,
      ),
    states: () => sets.flatMap((set) => set.states()),
    describe: (ref, context) => ask(context, (endpoint) => endpoint.describe(ref, context)),
    list: (context) => ask(context, (endpoint) => endpoint.list(context)),
    decodesImages: (ref, context) =>
      ask(context, async (endpoint) => endpoint.decodesImages?.(ref, context) ?? false),
    status,
  };
}

/**
 * A sequence's state lives in one replica, ejected or not. By rendezvous hashing every sidecar picks alike,
 * and a replica that leaves moves no other's sequences.
 */
function holderOf({ id }: SequencePlace, replicas: readonly Replica[]): Replica {
  if (id === undefined && replicas.length > 1)
    throw invalid('with several replicas, each call of a sequence needs a "sequence_id" other than 0');
  const weight = (replica: Replica): Buffer => createHash("sha256").update(`${replica.id}\n${id}`).digest();
  return replicas.reduce((best, replica) => (weight(replica).compare(weight(best)) > 0 ? replica : best));
}

function firstReached<T>(
  side: ServedBy,
  replicas: readonly Replica[],
  run: (replica: Replica) => Promise<T>,
): Promise<T> {
  const chosen = replicas[0] as Replica;
  return run(chosen).catch((error: unknown) => {
    if (!(error instanceof FerryError)) throw error;
    if (error.code === "UNAVAILABLE" && !error.sent && replicas.length > 1)
      return firstReached(side, replicas.slice(1), run);
    if (error.fault === "upstream" || error.sent) error.failedAt = { side, replica: chosen.address };
    throw error;
  });
}

function unavailable(side: ServedBy, reason: string): FerryError {
  return new FerryError("UNAVAILABLE", `the upstream cannot be reached: ${reason}`, {
    fault: "upstream",
    failedAt: { side },
  });
}
