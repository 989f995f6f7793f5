// Decodes a relayed call after its reply has gone, if something asks: a recording, a shadow, or a route that must learn
// the form of its upstream's replies.

import { setImmediate as nextTurn } from "node:timers/promises";
import { type CallContext, contextWith } from "../../ir/backend.js";
import { joinBytes } from "../../ir/bytes.js";
import type { InferRequest, InferResponse } from "../../ir/call.js";
import { backgroundContext } from "../../ir/deadline.js";
import { FerryError, readingReply, toFerryError } from "../../ir/error.js";
import { lacksRoom } from "../../ir/memory/budget.js";
import { charged, ITEM_BYTES } from "../../ir/memory/charge.js";
import type { CallDecoder } from "../../ir/relay/relayed-call.js";
import type { ReplyStream, WireReply } from "../../ir/relay/wire.js";
import { amend } from "../../support/amend.js";
import type { Target } from "../binding/binding.js";
import { replyAsAsked } from "../binding/carry.js";
import { mayRepeat } from "../replicas/retry.js";
import type { TypedCall } from "../route/reply-for-caller.js";
import { learnsFromReplies, learnsSizes, type Route } from "../route/route.js";
import type { RouteSignature } from "../route/route-signature.js";
import { typeCall } from "../route/type-call.js";
import { withDefaultOutputs } from "../route/unasked-outputs.js";
import { withVersionMeant } from "../route/version-zero.js";
import { isLastingRefusal, type WatchedCall, type Watcher, watchedCall } from "../route/watch.js";
import type { Passage } from "./passage.js";
import { askRelay, type RelayUpstream, sendRelayed, takesAsItIs } from "./upstream.js";

type Result = InferResponse | FerryError;

interface Kept {
  readonly stream: ReplyStream | undefined;
  /** The reply with its pieces as its body, or undefined if they were too large to keep. */
  whole(reply: WireReply): WireReply | undefined;
}

/** Passes a reply's pieces on, and keeps a copy for the route's watchers. */
export function keepingPieces(
  { watchers, limits }: Route,
  caller: ReplyStream | undefined,
  { memory }: CallContext,
  onBegin: () => void,
): Kept {
  let pieces: Uint8Array[] | undefined = watchers.length > 0 ? [] : undefined;
  let length = 0;
  return {
    stream: caller && {
      begin(head): void {
        onBegin();
        caller.begin(head);
      },
      write(piece): Promise<void> {
        length += piece.length;
        // The pieces are kept, and then joined.
        const isKept =
          pieces &&
          length <= limits.maxMessageBytes &&
          (memory?.chargeIfSpare(2 * piece.length + ITEM_BYTES) ?? true);
        if (!isKept) pieces = undefined;
        pieces?.push(piece);
        return caller.write(piece);
      },
    },
    whole: (reply) => (reply.body ? reply : pieces && amend(reply, { body: joinBytes(pieces) })),
  };
}

/** `ending` is undefined where the whole reply is not at hand. */
export function watchRelayed<Answer>(
  passage: Passage<Answer>,
  { headers, relaySchemes, memory: callers }: CallContext,
  ending: WireReply | FerryError | undefined,
  latencyMs: number,
): void {
  const { route, call } = passage;
  if (route.watchers.length === 0 && !route.fallback && !route.canary) return;
  const watchers = route.watchers.filter((watcher) => watcher.wants(call.sequence));
  const { model } = call.ref;
  if (ending instanceof FerryError && !isLastingRefusal(ending, call.sequence)) {
    for (const watcher of watchers)
      watcher.leaveOut(model, "skipped", ending.sent ? call.sequence : undefined);
    return;
  }
  const memory = callers?.afterwards();
  if (callers && !memory) {
    for (const watcher of watchers) watcher.leaveOut(model, "dropped", call.sequence);
    return;
  }
  // By the next turn the listener has sent the reply. A sequence is shown in its order, however long each decoding takes.
  const shown: Promise<void> = Promise.all([nextTurn(), ...(call.sequence ? route.decoding : [])])
    .then(() =>
      show(
        passage,
        watchers,
        contextWith(backgroundContext(), { headers, relaySchemes, memory }),
        ending,
        latencyMs,
      ),
    )
    .catch((error: unknown) => {
      const reason = lacksRoom(error) ? "dropped" : "notComparable";
      for (const watcher of watchers) watcher.leaveOut(model, reason, call.sequence);
    })
    .finally(() => {
      memory?.close();
      route.decoding.delete(shown);
    });
  if (watchers.length > 0) route.decoding.add(shown);
}

async function show<Answer>(
  passage: Passage<Answer>,
  watchers: readonly Watcher[],
  context: CallContext,
  ending: WireReply | FerryError | undefined,
  latencyMs: number,
): Promise<void> {
  const { route, upstream, call } = passage;
  // This also keeps the metadata fresh, which the fallback's replies take their form from.
  const signature = await route.signatures.of(call.ref, context);
  const learns =
    (learnsFromReplies(route, signature) && !signature.ofLastReply) ||
    (learnsSizes(route, signature) && !signature.answered);
  if (watchers.length === 0 && !learns) return;
  const { decoder } = call;
  if (!decoder || !ending) throw new Error("the IR cannot hold the call");
  const requests = await Promise.all(
    (await charged(context, () => decoder.requests(signature.stated))).map((request) =>
      withVersionMeant(route, request, context),
    ),
  );
  const accepted = requests.map((request) =>
    charged(context, () => accept(passage, request, signature, ending)),
  );
  const typed = accepted.map((each, index) => each?.typed ?? (requests[index] as InferRequest));
  const results = await resultsOf(upstream, decoder, ending, typed, context);
  const askRelayed = relayedAsker(passage, decoder, typed);
  for (const [index, request] of requests.entries()) {
    const result = results[index] as Result;
    if (learns && !(result instanceof Error)) route.signatures.observe(request, result, context);
    // A candidate is asked for the outputs that it would be asked for as the route's own target.
    const asked = withDefaultOutputs(request, route.defaultOutputs);
    const forCandidate =
      asked === request ? accepted[index] : charged(context, () => accept(passage, asked, signature, ending));
    const watched = watchedCall({ request, context, accepted: forCandidate }, { result, latencyMs }, route);
    const askTranslated = watched.askInstead;
    const askInstead: WatchedCall["askInstead"] =
      askTranslated &&
      (async (target, own, onUnbound) => {
        const relayed = (await askRelayed(target, own))?.[index];
        // As for any relayed call, a refusal gets a second try in translation.
        const isRefused =
          relayed instanceof Error && relayed.fault === "caller" && !(result instanceof Error);
        if (!relayed || (isRefused && mayRepeat(call, relayed, target.options.idempotent)))
          return askTranslated(target, own, onUnbound);
        return relayed instanceof Error ? Promise.reject(relayed) : relayed;
      });
    for (const watcher of watchers) watcher.watch({ ...watched, askInstead });
  }
}

/** Throws for a call that the server has answered and the route's signature cannot hold. */
function accept<Answer>(
  { route, call }: Passage<Answer>,
  request: InferRequest,
  signature: RouteSignature,
  ending: WireReply | FerryError,
): TypedCall | undefined {
  try {
    return { request, typed: typeCall(request, signature, route.primary.carries), sequence: call.sequence };
  } catch (error) {
    if (ending instanceof FerryError) return undefined;
    throw error;
  }
}

async function resultsOf(
  upstream: RelayUpstream,
  decoder: CallDecoder,
  ending: WireReply | FerryError,
  requests: readonly InferRequest[],
  context: CallContext,
): Promise<readonly Result[]> {
  if (ending instanceof FerryError) {
    const failures = requests.map(() => ending);
    // The reply to several calls may hold an outcome for each.
    return ending.reply && requests.length > 1
      ? decoder.results(ending.reply, requests).catch(() => failures)
      : failures;
  }
  const results = await charged(context, () => decoder.results(ending, requests));
  return askRelay(upstream, context, (relay, own) =>
    Promise.all(
      requests.map(async (request, index) => {
        const result = results[index] as Result;
        if (result instanceof Error) return result;
        const response = (await relay.asTranslated?.(result, request, own)) ?? result;
        return amend(replyAsAsked(response, request, request, request.signature), {
          servedBy: "upstream" as const,
        });
      }),
    ),
  );
}

/**
 * A candidate that would be relayed to after the move is sent the same bytes, once, so that a comparison shows its doing
 * and not the translator's. It gets only the headers that are listed for it. Undefined is for any other candidate.
 */
function relayedAsker<Answer>(
  { call, exchange }: Passage<Answer>,
  decoder: CallDecoder,
  requests: readonly InferRequest[],
): (target: Target, context: CallContext) => Promise<readonly Result[] | undefined> {
  const asked = new Map<Target, Promise<readonly Result[] | undefined>>();

  async function ask({ relay }: Target, context: CallContext): Promise<readonly Result[] | undefined> {
    // A message of a stream is no request by itself.
    if (!relay || relay.isTranslated || !call.schemes.includes(relay.scheme) || call.id !== undefined)
      return undefined;
    const candidate = { ...relay, forwardHeaders: relay.forwardHeaders ?? [], replyHeaders: undefined };
    if (!(await takesAsItIs(candidate, call, context))) return undefined;
    const ending = await sendRelayed(candidate, call, exchange.request, context).catch(toFerryError);
    if (!(ending instanceof FerryError)) context.onReplyHeaders?.({ ...ending.headers, ...ending.trailers });
    return resultsOf(candidate, decoder, ending, requests, context).catch((error: unknown) =>
      readingReply(() => {
        throw error;
      }),
    );
  }

  return (target, context) => {
    const results = asked.get(target) ?? ask(target, context);
    asked.set(target, results);
    return results;
  };
}
