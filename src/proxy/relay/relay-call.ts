// The way of one relayed call through its route: the canary's share, the upstream, and what follows a failure.

import { type CallContext, contextWith } from "../../ir/backend.js";
import { SERVED_BY_HEADER } from "../../ir/call-record.js";
import { LOOKUP_TIMEOUT_MS, within } from "../../ir/deadline.js";
import { type FerryError, toFerryError } from "../../ir/error.js";
import { charged } from "../../ir/memory/charge.js";
import type { Exchange, Outcome } from "../../ir/relay/exchange.js";
import type { RelayedCall } from "../../ir/relay/relayed-call.js";
import type { ReplyStream, WireReply } from "../../ir/relay/wire.js";
import { amend } from "../../support/amend.js";
import { mayRepeat } from "../replicas/retry.js";
import { type Canary, canaryFirst, goesToCanary } from "../route/canary.js";
import { cannotServe } from "../route/failover.js";
import { withVersionMeant } from "../route/version-zero.js";
import { mayBeStale } from "../target/metadata-cache.js";
import { type DetourResult, detour } from "./detour.js";
import type { Passage } from "./passage.js";
import { relayProbe } from "./relay-probe.js";
import { isChangedByTranslation, isUnreadable } from "./translation-changes.js";
import { type RelayUpstream, sendRelayed } from "./upstream.js";
import { keepingPieces, watchRelayed } from "./watch-relayed.js";

/** Gets the upstream's reply to a passage. */
export type Send = <Answer>(
  passage: Passage<Answer>,
  context: CallContext,
  stream: ReplyStream | undefined,
) => Promise<WireReply>;

const sendAsItCame: Send = ({ upstream, call, exchange }, context, stream) =>
  sendRelayed(upstream, call, exchange.request, context, stream);

async function withRefMeant<Answer>(
  passage: Passage<Answer>,
  context: CallContext,
): Promise<Passage<Answer>> {
  const ref = await withVersionMeant(passage.route, passage.call.ref, context);
  return amend(passage, { call: amend(passage.call, { ref }), zeroIsDefault: ref.version === undefined });
}

export async function relayInference<Answer>(
  arrived: Passage<Answer>,
  given: CallContext,
  send: Send = sendAsItCame,
): Promise<Outcome<Answer>> {
  const passage = arrived.call.ref.version === "0" ? await withRefMeant(arrived, given) : arrived;
  const { route, call, exchange } = passage;
  const { sequence, hasEffects, ref } = call;
  const bypassesFallback = route.fallback && (sequence !== undefined || !route.fallback.coversVersion(ref));
  const context =
    sequence || hasEffects || bypassesFallback
      ? contextWith(given, { sequence, hasEffects, bypassesFallback })
      : given;

  const toUpstream = (own: CallContext): Promise<Outcome<Answer>> => askUpstream(passage, own, send);
  const toStable = (own: CallContext): Promise<Outcome<Answer>> =>
    route.failover && !bypassesFallback
      ? route.failover.run(ref, own, toUpstream, (next, cause) => toFallback(exchange, next, cause))
      : toUpstream(own);

  try {
    const { canary } = route;
    if (!canary || !call.decoder || !goesToCanary(canary, ref, context)) return await toStable(context);
    return await throughCanary(canary, passage, context, toStable);
  } catch (thrown) {
    const error = toFerryError(thrown);
    if (error.reply || !call.errorBody) throw error;
    throw error.with({ reply: { status: 0, body: call.errorBody(error) } });
  }
}

async function askUpstream<Answer>(
  passage: Passage<Answer>,
  context: CallContext,
  send: Send,
): Promise<Outcome<Answer>> {
  const { route, upstream, call, exchange } = passage;
  const startMs = performance.now();
  const kept = keepingPieces(route, exchange.stream, context, () =>
    context.setReplyHeader?.(SERVED_BY_HEADER, "upstream"),
  );
  try {
    const reply = await send(passage, context, kept.stream);
    watchRelayed(passage, context, kept.whole(reply), performance.now() - startMs);
    context.setReplyHeader?.(SERVED_BY_HEADER, "upstream");
    const reforms = reply.body && call.reform && !upstream.transparent;
    return {
      relayed: reforms
        ? amend(reply, { body: charged(context, () => call.reform?.(reply.body as Uint8Array)) })
        : reply,
    };
  } catch (thrown) {
    const error = toFerryError(thrown);
    const latencyMs = performance.now() - startMs;
    const refreshed = mayBeStale(error) && route.primary.refresh(call.ref, context).catch(() => {});
    // A refused call is judged by the metadata next. No other failure needs to wait for it.
    if (error.fault === "caller") await refreshed;
    if (await deservesTranslation(passage, context, error)) {
      const { answer, failure } = await detour("upstream", exchange, context);
      if (!failure) return { translated: answer as Answer };
    }
    watchRelayed(passage, context, error, latencyMs);
    throw error;
  }
}

/** A caller may rely on a cast, a paired name or another method, which the server refuses and translation supplies. */
async function deservesTranslation<Answer>(
  { route, upstream, call, zeroIsDefault }: Passage<Answer>,
  context: CallContext,
  error: FerryError,
): Promise<boolean> {
  const { reply, fault, code } = error;
  if (!reply || upstream.transparent || context.signal.aborted) return false;
  const isRepeatable = mayRepeat(context, error, route.primary.options.idempotent);
  if (zeroIsDefault && code === "NOT_FOUND") return isRepeatable;
  if (fault !== "caller" && code !== "UNIMPLEMENTED") return false;
  if (!isRepeatable && (context.sequence || !(await isUnreadable(route, call, context)))) return false;
  return isChangedByTranslation(route, call, reply, context);
}

/** Where the fallback cannot even be asked, the upstream's failure is what the caller should see. */
async function toFallback<Answer>(
  exchange: Exchange<Answer>,
  context: CallContext,
  cause: FerryError,
): Promise<Outcome<Answer>> {
  const result = await detour("fallback", exchange, context);
  if (!result.wasAsked) throw cause;
  return outcomeOf(result, context);
}

async function throughCanary<Answer>(
  canary: Canary,
  { call, exchange }: Passage<Answer>,
  context: CallContext,
  toStable: (context: CallContext) => Promise<Outcome<Answer>>,
): Promise<Outcome<Answer>> {
  let result: DetourResult<Answer> | undefined;

  async function toCanary(own: CallContext): Promise<Outcome<Answer>> {
    result = await detour("canary", exchange, own);
    if (result.failure) throw result.failure;
    return outcomeOf(result, own);
  }

  // A failure that stands keeps the reply that reported it, which may also have results.
  return canaryFirst(canary, call.ref, context, toCanary, toStable).catch((error: unknown) =>
    result && error === result.failure ? outcomeOf(result, context) : Promise.reject(error),
  );
}

function outcomeOf<Answer>({ answer, failure }: DetourResult<Answer>, context: CallContext): Outcome<Answer> {
  if (answer === undefined) throw failure;
  if (failure) context.record?.fail(failure);
  return { translated: answer };
}

/**
 * Relays a request for metadata or readiness. The sidecar answers for an upstream that has no such call, cannot be
 * reached, or lacks a model that a fallback has.
 */
export async function relayLookup<Answer>(
  upstream: RelayUpstream,
  hasFallback: boolean,
  call: RelayedCall,
  exchange: Exchange<Answer>,
  context: CallContext,
): Promise<Outcome<Answer>> {
  const relay = call.kind === "readiness" ? relayProbe : sendRelayed;
  const send = (own: CallContext): Promise<WireReply> => relay(upstream, call, exchange.request, own);
  try {
    return {
      relayed: await (hasFallback ? within(LOOKUP_TIMEOUT_MS, context, upstream.clock, send) : send(context)),
    };
  } catch (thrown) {
    const error = toFerryError(thrown);
    // Some clients write the default version as 0, which a server may take for a version that it lacks.
    const lacksZero = error.code === "NOT_FOUND" && call.ref?.version === "0";
    const isMissing = (error.code === "UNIMPLEMENTED" || lacksZero) && !upstream.transparent;
    const isCovered = hasFallback ? cannotServe(error) : error.code === "UNAVAILABLE" && !error.sent;
    if (!(isMissing || isCovered) || context.signal.aborted) throw error;
    return { translated: await exchange.translate(context) };
  }
}
