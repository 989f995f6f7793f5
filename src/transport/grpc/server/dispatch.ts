// Takes one HTTP/2 request to its route's handler, and the handler's replies or error back.

import type { IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import type { CallContext } from "../../../ir/backend.js";
import { REQUEST_ID_HEADER } from "../../../ir/call-record.js";
import { type FerryError, toFerryError, unsupported } from "../../../ir/error.js";
import type { Relaying } from "../../../ir/relay/exchange.js";
import type { WireReply } from "../../../ir/relay/wire.js";
import type { ListenOptions } from "../../listener.js";
import { answerRelayed } from "./relayed.js";
import { statusOf, trailersOnly } from "./reply-headers.js";
import { callHeaders, deadlineOf, httpRefusal, wireHeaders } from "./request-headers.js";
import type { RequestReader } from "./request-reader.js";
import type { GrpcRoute } from "./routes.js";
import { ServerCall } from "./server-call.js";

function ignore(): void {}

/** An HTTP/2 request. `raw` has its headers' names and values in turn. */
interface Request {
  readonly stream: ServerHttp2Stream;
  readonly fields: IncomingHttpHeaders;
  readonly raw: readonly string[];
}

export function dispatch(
  request: Request,
  routes: ReadonlyMap<string, GrpcRoute>,
  options: ListenOptions,
): void {
  const { stream, fields } = request;
  // A reset is reported as an error and then as a close, and the close is what ends the call.
  stream.on("error", ignore);
  // The reset may have come in the same packet as the headers.
  if (stream.closed) return;
  const path = fields[":path"] ?? "";
  const route = routes.get(path);
  const refusal = httpRefusal(fields);
  const relaying = options.findRelaying?.(path, route !== undefined);
  if (refusal) stream.respond(refusal, { endStream: true });
  else if (route || relaying) void serve(route ?? unknownRoute(path), relaying, request, options);
  else stream.respond(trailersOnly({}, statusOf(missingMethod(path))), { endStream: true });
}

/** Clients, this project's among them, know a missing method by these words. */
function missingMethod(path: string): FerryError {
  return unsupported(`The server does not implement the method ${path}`);
}

/** A method with no schema here may stream either way, and a two-way stream can carry any of those. */
function unknownRoute(path: string): GrpcRoute {
  return {
    path,
    type: "bidi",
    repliesToEach: true,
    handle(): never {
      throw missingMethod(path);
    },
  };
}

async function serve(
  route: GrpcRoute,
  relaying: Relaying | undefined,
  { stream, fields, raw }: Request,
  options: ListenOptions,
): Promise<void> {
  const { tokens, openRecord } = options;
  const headers = callHeaders(fields);
  // The token is meant for the sidecar, not for what is behind it.
  if (tokens) delete headers.authorization;
  const call = new ServerCall(stream, options);
  const { signal, replies } = call;
  const setReplyHeader: CallContext["setReplyHeader"] = (name, value) => replies.setHeader(name, value);
  const record = openRecord?.(route.path, headers, setReplyHeader);
  if (record) replies.setHeader(REQUEST_ID_HEADER, record.requestId);
  const isGuardedStream = !route.probe && route.type !== "unary";
  const stopWatching = isGuardedStream ? tokens?.onRevoked(fields.authorization, call.abort) : undefined;
  try {
    const refusal = route.probe ? undefined : tokens?.refusal(fields.authorization);
    if (refusal) throw refusal;
    const deadlineMs = deadlineOf(fields, Date.now());
    const requests = call.admit(route, fields, deadlineMs, record);
    const context: CallContext = {
      record,
      memory: replies.memory,
      signal,
      deadlineMs,
      headers,
      setReplyHeader,
    };
    let relayed: WireReply | undefined;
    if (relaying) {
      const all = wireHeaders(raw);
      if (tokens) delete all.authorization;
      relayed = await answerRelayed(relaying, { route, headers: all, requests, replies }, context);
    } else if (route.type === "unary") replies.write(await route.handle(await requests.only(), context));
    else await answerStreamed(route, requests, call, context);
    call.end(relayed ?? statusOf(undefined));
  } catch (thrown) {
    record?.fail(signal.reason ?? thrown);
    const error = toFerryError(thrown);
    call.end(error.reply ?? statusOf(error));
  } finally {
    stopWatching?.();
    record?.end();
  }
}

/** Runs the handler of a method that streams either way, and writes each of its replies. */
async function answerStreamed(
  route: Exclude<GrpcRoute, { type: "unary" }>,
  requests: RequestReader,
  { replies }: ServerCall,
  context: CallContext,
): Promise<void> {
  const output =
    route.type === "serverStream"
      ? route.handle(await requests.only(), context)
      : route.handle(requests.each(), context);
  if (output instanceof Promise) return replies.write(await output);
  for await (const message of output) {
    await replies.writeNext(message, context.signal);
    if (route.repliesToEach) requests.consumed();
  }
}
