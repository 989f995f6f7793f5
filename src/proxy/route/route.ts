// A route shows callers one signature, and chooses which of its targets answers each call.

import { setImmediate as nextTurn } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type Backend, type CallContext, contextWith, type ModelStatus } from "../../ir/backend.js";
import type { InferRequest, InferResponse, ModelRef, ServedBy } from "../../ir/call.js";
import { toFerryError } from "../../ir/error.js";
import { limitCount, MAX_TENSORS } from "../../ir/item-count.js";
import type { Limits } from "../../ir/limits.js";
import type { ModelInfo } from "../../ir/signature.js";
import { inSlices } from "../../ir/slices/in-slices.js";
import { amend } from "../../support/amend.js";
import { andThen, type Eventually, promised } from "../../support/eventually.js";
import type { Target } from "../binding/binding.js";
import { mayRepeat, withEffectsOf } from "../replicas/retry.js";
import { mayBeStale } from "../target/metadata-cache.js";
import { askWatchedCanary } from "./ask-watched-canary.js";
import {
  type Canary,
  type CanaryOptions,
  canaryFirst,
  createCanary,
  goesToCanary,
  watchingRollout,
  weightOf,
} from "./canary.js";
import { createFailover, type Failover, type FailoverOptions, withFallback } from "./failover.js";
import { inRouteForm } from "./in-route-form.js";
import type { TypedCall } from "./reply-for-caller.js";
import {
  type RouteSignature,
  type RouteSignatures,
  type SignatureSources,
  signatureOfReply,
} from "./route-signature.js";
import { type SequenceFinder, sequenceFinder } from "./sequence.js";
import { typeCall } from "./type-call.js";
import { withDefaultOutputs } from "./unasked-outputs.js";
import { withVersionMeant } from "./version-zero.js";
import { type Watcher, watchedCall } from "./watch.js";

export interface RouteOptions extends SignatureSources, FailoverOptions {
  /** Made from the same sources. It may outlive the route, with what it has learned. */
  readonly signatures: RouteSignatures;
  readonly limits: Limits;
  /** The outputs of a call that names none. */
  readonly defaultOutputs?: readonly string[];
  readonly canary?: CanaryOptions;
  readonly watchers: readonly Watcher[];
}

export interface Route extends RouteOptions {
  /** Between the upstream and the fallback. */
  readonly failover?: Failover;
  readonly canary?: Canary;
  /** The targets that answer callers. */
  readonly targets: readonly Target[];
  /** The primary target, with the fallback behind it. */
  readonly stable: Backend;
  readonly findSequence: SequenceFinder;
  readonly declaresOutputs: boolean;
  /** The calls that have been answered and that the watchers are yet to be shown, as a relayed one is while it is decoded. */
  readonly decoding: Set<Promise<void>>;
}

interface Call {
  readonly request: InferRequest;
  readonly context: CallContext;
  /** Absent until the route has accepted the call. */
  accepted?: TypedCall;
}

export function createRoute(options: RouteOptions): Route {
  const { primary, fallback, signature } = options;
  // An embedded model has no effects, so it stands in even for arbitrary code, unless the route forbids that.
  const toEmbedded = { ...options, idempotent: options.idempotent ?? true };
  const failover = fallback && createFailover(toEmbedded);
  const canary = options.canary && createCanary(options.canary, primary, options);
  const stable = fallback && failover ? withFallback(primary, fallback, failover) : primary;
  const targets = [primary, fallback, canary?.target].filter((target) => target !== undefined);
  return {
    ...options,
    failover,
    canary,
    targets,
    stable,
    findSequence: sequenceFinder(targets.map((target) => target.options)),
    decoding: new Set(),
    declaresOutputs: Boolean(signature?.outputs.length),
  };
}

/** The route, for calls in the IR. */
export function routeBackend(route: Route): Backend {
  const { primary, watchers } = route;
  const serve = watchers.length > 0 ? inferWatched : infer;
  function entering<Ref extends ModelRef, T>(
    run: (ref: Ref, context: CallContext) => Promise<T>,
  ): (ref: Ref, context: CallContext) => Promise<T> {
    const enter = (ref: Ref, context: CallContext): Promise<T> => run(ref, withReach(route, ref, context));
    return (given, context) =>
      given.version === "0"
        ? withVersionMeant(route, given, context).then((ref) => enter(ref, context))
        : promised(() => enter(given, context));
  }
  return {
    infer: entering((request, context) =>
      serve(route, { request, context: withEffectsOf(request, context) }),
    ),
    describe: entering((ref, context) => describe(route, ref, context)),
    status: entering((ref, context) => status(route, ref, context)),
    list: primary.list,
  };
}

/** Where the fallback cannot answer, even an ejected replica is worth a try. */
function withReach(
  { fallback, findSequence }: Route,
  ref: ModelRef | InferRequest,
  context: CallContext,
): CallContext {
  const bypassesFallback =
    fallback && (!fallback.coversVersion(ref) || ("inputs" in ref && findSequence(ref)));
  return bypassesFallback ? contextWith(context, { bypassesFallback: true }) : context;
}

async function infer(route: Route, call: Call): Promise<InferResponse> {
  const { request, context } = call;
  limitCount("the call", request.inputs.length, "inputs", MAX_TENSORS);
  limitCount("the call", request.outputs?.length ?? 0, "requested outputs", MAX_TENSORS);
  const signature = await route.signatures.of(request, context);
  try {
    return await answer(route, call, signature);
  } catch (error) {
    if (!mayBeStale(error) || context.signal.aborted) throw error;
    await route.primary.refresh(request, context);
    const fresh = await route.signatures.of(request, context);
    const unchanged =
      fresh.metadata instanceof Error || isDeepStrictEqual(fresh.metadata, signature.metadata);
    const tried = { sequence: call.accepted?.sequence, hasEffects: context.hasEffects };
    if (unchanged || !mayRepeat(tried, error, idempotentAtAll(route))) throw error;
    return answer(route, call, fresh);
  }
}

/** For a call that may have reached any of the route's targets. */
function idempotentAtAll({ targets, idempotent }: Route): boolean | undefined {
  return targets.some(({ options }) => options.idempotent === false) ? false : idempotent;
}

function answer(route: Route, call: Call, signature: RouteSignature): Eventually<InferResponse> {
  const request = withDefaultOutputs(call.request, route.defaultOutputs);
  return andThen(
    inSlices(call.context, () => typeCall(request, signature, route.primary.carries)),
    (typed) => answerTyped(route, call, request, typed, signature),
  );
}

function answerTyped(
  route: Route,
  call: Call,
  request: InferRequest,
  typed: InferRequest,
  signature: RouteSignature,
): Promise<InferResponse> {
  const { primary, canary } = route;
  const sequence = route.findSequence(typed);
  const accepted = { request, typed, sequence };
  call.accepted = accepted;
  const context = sequence ? contextWith(call.context, { sequence }) : call.context;

  // What the upstream's reply to this very call has taught holds for a canary's reply to it.
  let known = signature;

  function finish(reply: InferResponse, own: CallContext): Eventually<InferResponse> {
    const formed = inRouteForm(route, targetIn(route, reply.servedBy), reply, accepted, known, own);
    const learns =
      reply.servedBy === "upstream" && (learnsFromReplies(route, signature) || learnsSizes(route, signature));
    if (!learns) return formed;
    return andThen(formed, (response) => {
      route.signatures.observe(call.request, reply, own);
      if (canary?.rollout) known = amend(signature, { ofLastReply: signatureOfReply(call.request, reply) });
      return response;
    });
  }

  function ask(backend: Backend, own: CallContext): Promise<InferResponse> {
    const rollout = backend === canary?.target && watchingRollout(canary, typed);
    if (canary && rollout)
      return askWatchedCanary(
        canary,
        rollout,
        { typed, primary, stable: route.stable, inRouteForm: async (reply, each) => finish(reply, each) },
        own,
      );
    return backend.infer(typed, own).then((reply) => finish(reply, own));
  }

  if (context.detour) return ask(targetIn(route, context.detour), context);
  if (!canary || !goesToCanary(canary, typed, context)) return ask(route.stable, context);
  return canaryFirst(
    canary,
    typed,
    context,
    (own) => ask(canary.target, own),
    (own) => ask(route.stable, own),
  );
}

function targetIn({ targets, primary }: Route, role: ServedBy | undefined): Target {
  return targets.find(({ options }) => options.role === role) ?? primary;
}

/** The upstream's replies show the form that a stand-in must answer in, where metadata is silent, loose or wrong. */
export function learnsFromReplies({ canary }: Route, { ofFallback }: RouteSignature): boolean {
  return ofFallback !== undefined || canary !== undefined;
}

/** The same for the sizes of outputs, where metadata leaves open more than the batch. */
export function learnsSizes({ targets }: Route, { stated: { outputs } }: RouteSignature): boolean {
  return (
    targets.length > 1 &&
    (outputs.length === 0 || outputs.some(({ shape }) => !shape || shape.includes(-1, 1)))
  );
}

async function inferWatched(route: Route, { request, context }: Call): Promise<InferResponse> {
  let lastAsked: ServedBy | undefined;
  function onTarget(role: ServedBy): void {
    lastAsked = role;
    context.onTarget?.(role);
  }
  const call: Call = { request, context: contextWith(context, { onTarget }) };
  const startMs = performance.now();
  const response = infer(route, call);
  const result = await response.catch(toFerryError);
  // A call whose detour fails goes on as a relayed one, and is watched as that.
  if (context.detour && result instanceof Error) return response;
  const watched = watchedCall(call, { result, lastAsked, latencyMs: performance.now() - startMs }, route);
  const memory = context.memory?.afterwards();
  // By then the listener has encoded the reply.
  const shown: Promise<void> = nextTurn().then(() => {
    route.decoding.delete(shown);
    for (const watcher of route.watchers) {
      // One call that the sidecar failed decides a verdict, so neither a share nor a lack of memory leaves it out.
      const isDue = watched.unfit === "sidecarFailed";
      if (!isDue && !watcher.wants(watched.sequence)) continue;
      if (!isDue && context.memory && !memory) watcher.leaveOut(request.model, "dropped", watched.sequence);
      else watcher.watch(amend(watched, { memory }));
    }
    memory?.close();
  });
  route.decoding.add(shown);
  return response;
}

function status({ stable, canary }: Route, ref: ModelRef, context: CallContext): Promise<ModelStatus> {
  return canary && weightOf(canary, ref) === 100
    ? canary.failover.status(canary.target, stable, ref, context)
    : stable.status(ref, context);
}

async function describe(route: Route, ref: ModelRef, context: CallContext): Promise<ModelInfo> {
  const {
    info: { habits: _, ...info },
    metadata,
  } = await route.signatures.of(ref, context);
  // A caller whom the upstream does not know is not shown the config's signature or the fallback's in its place.
  if (metadata instanceof Error && (info.signatures.size === 0 || metadata.code === "UNAUTHENTICATED"))
    throw metadata;
  const isRelayed = route.primary.relay?.isTranslated === false;
  const shown = isRelayed || info.declaration === undefined ? info : { ...info, declaration: undefined };
  return idempotentAtAll(route) === false ? { ...shown, idempotent: false } : shown;
}
