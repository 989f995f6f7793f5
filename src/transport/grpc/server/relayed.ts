// Serves a call that may be relayed: it hands the call over as an exchange, and writes whichever reply comes of that.
import type { CallContext } from "../../../ir/backend.js";
import type { Relaying, StreamExchange } from "../../../ir/relay/exchange.js";
import type { Messages, WireHeaders, WireReply } from "../../../ir/relay/wire.js";
import { inOnePiece } from "../method.js";
import type { ReplyWriter } from "./reply-writer.js";
import type { RequestReader } from "./request-reader.js";
import type { GrpcRoute } from "./routes.js";

/** A call that has been admitted. */
export interface Arrival {
  readonly route: GrpcRoute;
  readonly headers: WireHeaders;
  readonly requests: RequestReader;
  readonly replies: ReplyWriter;
}

type BidiRoute = Extract<GrpcRoute, { type: "bidi" }>;

/** Resolves with the upstream's reply, or with undefined where the listener's own route has answered. */
export async function answerRelayed(
  relaying: Relaying,
  arrival: Arrival,
  context: CallContext,
): Promise<WireReply | undefined> {
  const { route, headers, requests, replies } = arrival;
  if (route.type !== "unary")
    return relaying.stream(streamExchange(route as BidiRoute, arrival, context), context);
  const body = await requests.only();
  const request = { method: "POST", path: route.path, headers, body };
  const outcome = await relaying.call(
    { request, plainBody: body, translate: (own) => route.handle(body, own) },
    context,
  );
  if ("relayed" in outcome) return outcome.relayed;
  replies.write(outcome.translated);
  return undefined;
}

/** `route` must reply to each request, so that the reader keeps a message charged until it is told otherwise. */
function streamExchange(
  route: BidiRoute,
  { headers, requests, replies }: Arrival,
  { signal }: CallContext,
): StreamExchange {
  const messages = requests.each()[Symbol.asyncIterator]();
  let next: Promise<Uint8Array | undefined> | undefined;

  function peek(): Promise<Uint8Array | undefined> {
    next ??= messages.next().then(({ value }) => value);
    return next;
  }

  async function* rest(): Messages {
    for (let message = await peek(); message; message = await peek()) {
      next = undefined;
      yield message;
    }
  }

  return {
    head: { method: "POST", path: route.path, headers, body: undefined },
    stream: {
      begin: (head) => replies.begin(head.headers),
      write: (piece) => replies.writeNext(piece, signal),
    },
    peek,
    take(): void {
      next = undefined;
      requests.consumed();
    },
    async translate(message, context): Promise<Uint8Array> {
      for await (const reply of route.handle(only(message), context)) return inOnePiece(reply);
      throw new Error(`${route.path} gave no reply`);
    },
    async translateRest(context): Promise<void> {
      for await (const reply of route.handle(rest(), context)) {
        await replies.writeNext(reply, signal);
        requests.consumed();
      }
    },
  };
}

async function* only(message: Uint8Array): Messages {
  yield message;
}
