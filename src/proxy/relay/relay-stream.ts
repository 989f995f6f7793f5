// Relays a gRPC stream each of whose messages is a call.
//
// The stream has one upstream stream at a time, which takes messages for as long as their routes relay to the same
// servers. The first message that goes elsewhere ends it, and once its replies are in, the rest are translated. If the
// upstream stream breaks or falls silent and something else can answer, its unanswered messages are translated and a new one is opened.

import { isDeepStrictEqual } from "node:util";
import { type CallContext, contextWith, type StreamReply } from "../../ir/backend.js";
import { type FerryError, toFerryError } from "../../ir/error.js";
import { chargedBriefly } from "../../ir/memory/charge.js";
import type { StreamExchange } from "../../ir/relay/exchange.js";
import type { Messages, ReplyStream, WireReply } from "../../ir/relay/wire.js";
import { amend } from "../../support/amend.js";
import { judgeNotFound } from "../replicas/judge-not-found.js";
import { cannotServe } from "../route/failover.js";
import { detour } from "./detour.js";
import { ofAnyRequest, requestHeaders } from "./headers.js";
import type { RoutedCall } from "./passage.js";
import { relayInference } from "./relay-call.js";
import { Silence } from "./silence.js";
import { askRelay, sendRelayed, takesAsItIs } from "./upstream.js";
import { type Waiting, WaitingCalls } from "./waiting-calls.js";

/** The route that relays a message, if there is one. */
type Route = (message: Uint8Array) => RoutedCall | undefined;

type Reader = (message: Uint8Array) => StreamReply;

/** One stream to the upstream. */
interface Leg {
  readonly exchange: StreamExchange;
  readonly context: CallContext;
  readonly route: Route;
  /** The call that opened it. */
  readonly first: RoutedCall;
  readonly waiting: WaitingCalls;
  /** The latest call that it was sent. */
  latest?: RoutedCall;
  hasReplied: boolean;
  isOver: boolean;
}

export async function relayStream(
  exchange: StreamExchange,
  given: CallContext,
  route: Route,
): Promise<WireReply | undefined> {
  for (let message = await exchange.peek(); message; message = await exchange.peek()) {
    const first = chargedBriefly(given, () => route(message));
    const context = contextWith(given, { relaySchemes: first?.call.schemes });
    if (!first || !(await fitsStream(first, first, context)))
      return void (await exchange.translateRest(context));
    const leg: Leg = {
      exchange,
      context,
      route,
      first,
      waiting: new WaitingCalls(),
      hasReplied: false,
      isOver: false,
    };
    const ending = await run(leg).catch(toFerryError);
    leg.isOver = true;
    if (ending instanceof Error) {
      const lacksMethod = ending.code === "UNIMPLEMENTED" && !leg.hasReplied && !first.upstream.transparent;
      await takeOver(leg, await judged(ending, leg.waiting.oldest() ?? first, context), lacksMethod);
      if (lacksMethod) return void (await exchange.translateRest(context));
    } else {
      leg.waiting.endAll();
      if (!ending.leftRest) return ending.reply;
      return void (await exchange.translateRest(context));
    }
  }
  return undefined;
}

/** A canary takes a share of the calls, and a sequence has a replica of its own: one stream can give neither. */
async function fitsStream(
  { route, upstream, call }: RoutedCall,
  first: RoutedCall,
  context: CallContext,
): Promise<boolean> {
  if (upstream.servers !== first.upstream.servers || route.canary) return false;
  if (!isDeepStrictEqual(upstream.access, first.upstream.access)) return false;
  if (call.sequence && (await upstream.replicas.count()) > 1) return false;
  return takesAsItIs(upstream, call, context);
}

/** `leftRest` says that it ended at a message that it could not take. */
async function run(leg: Leg): Promise<{ reply: WireReply; leftRest: boolean }> {
  const { exchange, context, first, waiting } = leg;
  let leftRest = false;
  let replica: string | undefined;
  // While the caller is slow to read, the upstream's silence is not its own doing.
  let isWriting = false;
  const silence = new Silence(
    context.signal,
    first.upstream,
    () =>
      !isWriting &&
      first.route.fallback !== undefined &&
      waiting.haveFallbacks() &&
      waiting.mayRepeat() &&
      waiting.areAllKept(),
  );

  async function* messages(): Messages {
    for (let message = await exchange.peek(); message; message = await exchange.peek()) {
      const next = leg.latest ? chargedBriefly(context, () => leg.route(message)) : first;
      const fits = next && (await fitsStream(next, first, context));
      if (leg.isOver) return;
      leftRest = !fits;
      if (!fits) return;
      leg.latest = next;
      waiting.add(next, message, context, replica);
      silence.begin();
      exchange.take();
      yield message;
    }
  }

  async function write(piece: Uint8Array, read: Reader | undefined): Promise<void> {
    leg.hasReplied = true;
    const reply = read && chargedBriefly(context, () => read(piece));
    const answered = reply && waiting.answer(reply);
    const reform = first.upstream.transparent ? undefined : (answered?.reform ?? leg.latest?.call.reform);
    if (answered?.kept) return exchange.stream.write(await settle(leg, answered, piece, reply?.failure));
    if (reply?.failure) answered?.record?.fail(reply.failure);
    answered?.record?.end();
    return exchange.stream.write(reform ? chargedBriefly(context, () => reform(piece)) : piece);
  }

  try {
    const read = await askRelay(first.upstream, context, async (relay, own) => relay.streamReader?.(own));
    const stream: ReplyStream = {
      begin: exchange.stream.begin,
      async write(piece): Promise<void> {
        silence.end();
        isWriting = true;
        await write(piece, read);
        isWriting = false;
        silence.end();
        if (!waiting.isEmpty()) silence.begin();
      },
    };
    const request = { ...exchange.head, body: messages() };
    const onReplica = (address: string): void => {
      replica = address;
    };
    const own = contextWith(context, { signal: silence.signal, onReplica });
    // Connecting is part of the first call's wait.
    silence.begin();
    return { reply: await sendRelayed(first.upstream, first.call, request, own, stream), leftRest };
  } finally {
    silence.close();
  }
}

/** A call with one reply ends as any relayed call does, so that it has the fallback and the watchers too. */
async function settle(
  { exchange, context }: Leg,
  { kept, record }: Waiting,
  piece: Uint8Array,
  failure: FerryError | undefined,
): Promise<Uint8Array> {
  const { routed, message } = kept as NonNullable<Waiting["kept"]>;
  const reply = { status: 0, body: piece };
  const own = {
    request: { ...exchange.head, body: message },
    translate: (inner: CallContext) => exchange.translate(message, inner),
  };
  const memory = context.memory?.part();
  try {
    // A watcher may keep both for longer.
    if (routed.route.watchers.length > 0) memory?.chargeIfSpare(message.length + piece.length);
    const outcome = await relayInference(
      amend(routed, { exchange: own }),
      contextWith(context, { record, memory }),
      async (passage, own) =>
        failure ? Promise.reject(await judged(failure.with({ reply }), passage, own)) : reply,
    );
    return "relayed" in outcome ? (outcome.relayed.body as Uint8Array) : outcome.translated;
  } catch (error) {
    record?.fail(error);
    return piece;
  } finally {
    memory?.close();
    record?.end();
  }
}

/** One stream serves many models, so a failure is judged by the model of the call that it is about. */
async function judged(
  error: FerryError,
  { route, upstream, call }: RoutedCall,
  context: CallContext,
): Promise<FerryError> {
  if (error.code !== "NOT_FOUND" || !route.fallback) return error;
  const headers = ofAnyRequest(requestHeaders(context.headers, upstream));
  return judgeNotFound(error, upstream.replicas, call.ref, contextWith(context, { headers }), upstream.clock);
}

/** Answers the calls of a broken stream in translation, or throws if the caller must learn that it broke. */
async function takeOver(leg: Leg, error: FerryError, lacksMethod: boolean): Promise<void> {
  const { exchange, context, first, waiting } = leg;
  const hasOthers = first.route.fallback !== undefined || (await first.upstream.replicas.count()) > 1;
  const isCovered = lacksMethod || (hasOthers && cannotServe(error) && waiting.mayRepeat());
  if (!isCovered || !waiting.areAllKept() || context.signal.aborted) {
    // The stream's own record gets the same reason, by which the failure is counted once.
    waiting.endAll(context.signal.aborted ? toFerryError(context.signal.reason) : error);
    throw error;
  }
  try {
    for (let each = waiting.shift(); each; each = waiting.shift())
      await answerTranslated(
        exchange,
        each.kept?.message as Uint8Array,
        contextWith(context, { record: each.record }),
      );
  } finally {
    waiting.endAll(error);
  }
  // With no stream to be had, the next message is answered too, or it would be tried for ever.
  const next = leg.latest || lacksMethod ? undefined : await exchange.peek();
  if (!next) return;
  await answerTranslated(exchange, next, contextWith(context, { record: context.record?.part() }));
  exchange.take();
}

async function answerTranslated(
  exchange: StreamExchange,
  message: Uint8Array,
  context: CallContext,
): Promise<void> {
  const translate = (own: CallContext): Promise<Uint8Array> => exchange.translate(message, own);
  const { answer, failure } = await detour(undefined, { translate }, context);
  if (failure) context.record?.fail(failure);
  context.record?.end();
  if (!answer) throw failure;
  await exchange.stream.write(answer);
}
