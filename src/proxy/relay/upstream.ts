// Sends a request to an upstream as it came, through the same replicas, retries and timeout as a translated call.
import { type CallContext, contextWith, type Endpoint, type Relay } from "../../ir/backend.js";
import { LOOKUP_TIMEOUT_MS, within } from "../../ir/deadline.js";
import { FerryError, toFerryError } from "../../ir/error.js";
import type { RelayedCall } from "../../ir/relay/relayed-call.js";
import type { Messages, ReplyStream, WireReply, WireRequest } from "../../ir/relay/wire.js";
import { amend } from "../../support/amend.js";
import type { Clock } from "../../support/clock.js";
import type { Replicas } from "../replicas/retry.js";
import type { AskShared } from "../target/shared-answers.js";
import { filtered, type HeaderSettings, ofAnyRequest, replyHeaders, requestHeaders } from "./headers.js";

/** A target whose protocol can be relayed. */
export interface RelayUpstream extends HeaderSettings {
  readonly scheme: string;
  /** As metrics name it. */
  readonly protocol: string;
  /** Equal for upstreams that are the same servers. */
  readonly servers: string;
  /** The settings that a connection or a stream is opened with. Calls share a stream only if these are equal. */
  readonly access: object;
  /** Its route's settings need the IR, so only calls to the server as a whole can be relayed. */
  readonly isTranslated: boolean;
  readonly replicas: Replicas;
  /** Its questions about readiness, which callers share. */
  readonly probes: AskShared<WireReply>;
  readonly timeoutMs: number;
  readonly clock: Clock;
}

/** Each attempt has a trace context of its own. */
const OF_ONE_ATTEMPT = ["traceparent", "tracestate"];

export function sendRelayed(
  upstream: RelayUpstream,
  call: RelayedCall,
  request: WireRequest<Uint8Array | Messages>,
  context: CallContext,
  caller?: ReplyStream,
): Promise<WireReply> {
  const headers = filtered(
    requestHeaders(request.headers, upstream),
    (name) => !OF_ONE_ATTEMPT.includes(name),
  );
  const sent = amend(request, { headers });
  const isWhole = request.body instanceof Uint8Array;
  const runsOnce = call.kind === "other" || !isWhole;
  const inferred = call.kind === "inference" ? call.ref : undefined;
  let hasBegun = false;

  function send(bounded: CallContext, stopTimer?: () => void): Promise<WireReply> {
    const stream: ReplyStream | undefined = caller && {
      begin({ status, headers: given = {} }): void {
        hasBegun = true;
        // The timeout is for the wait, and a stream may go on for as long as its caller reads it.
        stopTimer?.();
        caller.begin({ status, headers: replyHeaders(given, upstream) });
      },
      write: caller.write,
    };
    return upstream.replicas.send(runsOnce ? undefined : inferred, bounded, "relayed", (endpoint, own) =>
      relayOf(endpoint)
        .send(sent, call, own, stream)
        .then(
          (reply) => shown(reply, upstream),
          (thrown: unknown) => {
            const error = toFerryError(thrown);
            const reply = error.reply && shown(error.reply, upstream);
            throw error.with({ reply, isFinal: hasBegun || (runsOnce && error.sent) });
          },
        ),
    );
  }

  const own = contextWith(context, { headers: ofAnyRequest(headers), hasEffects: call.hasEffects });
  return runsOnce ? send(own) : within(upstream.timeoutMs, own, upstream.clock, send);
}

/** Asks one replica's client something about relaying, with the headers that a relayed call would carry. */
export function askRelay<T>(
  upstream: RelayUpstream,
  context: CallContext,
  question: (relay: Relay, context: CallContext) => Promise<T>,
): Promise<T> {
  const headers = ofAnyRequest(requestHeaders(context.headers, upstream));
  return within(LOOKUP_TIMEOUT_MS, contextWith(context, { headers }), upstream.clock, (bounded) =>
    upstream.replicas.ask(bounded, (endpoint) => question(relayOf(endpoint), bounded)),
  );
}

/** Whether the server takes the call as it is. One that cannot be asked is left for the call to find. */
export async function takesAsItIs(
  upstream: RelayUpstream,
  call: RelayedCall,
  context: CallContext,
): Promise<boolean> {
  if (upstream.transparent || !call.uses?.length) return true;
  return askRelay(upstream, context, async (relay, own) => relay.takes?.(call, own) ?? true).catch(
    () => true,
  );
}

function relayOf({ relay }: Endpoint): Relay {
  if (!relay) throw new FerryError("INTERNAL", "this upstream cannot relay calls", { fault: "sidecar" });
  return relay;
}

function shown(reply: WireReply, settings: HeaderSettings): WireReply {
  const { headers, trailers } = reply;
  return amend(reply, {
    headers: headers && replyHeaders(headers, settings),
    trailers: trailers && replyHeaders(trailers, settings),
  });
}
