// Takes one admitted HTTP request to its route's handler or to an upstream as it came, and the reply or error back.

import type { IncomingMessage, ServerResponse } from "node:http";
import type { CallContext } from "../../ir/backend.js";
import { REQUEST_ID_HEADER } from "../../ir/call-record.js";
import { FerryError, quote, toFerryError } from "../../ir/error.js";
import { lacksRoom } from "../../ir/memory/budget.js";
import { charged } from "../../ir/memory/charge.js";
import { amend } from "../../support/amend.js";
import { Abortable } from "../../support/call-signal.js";
import type { Ticket } from "../admission.js";
import type { ListenOptions } from "../listener.js";
import { admitHttp } from "./admission.js";
import { type HttpApi, type HttpReply, jsonErrorReply } from "./api.js";
import { canInflate, encodingOf, inflatedBody, readRawBody } from "./body.js";
import { lookUpRoute, type Match, queryOf, routeTaking, withoutQuery, withParams } from "./match.js";
import { endWith, streamTo } from "./relayed-response.js";

export interface Arrival {
  readonly apis: readonly HttpApi[];
  readonly method: string;
  readonly path: string;
  /** It may be replaced by another route of its path, or by one that is known only at run time. */
  match: Match | undefined;
  readonly awaitsContinue: boolean;
}

export async function serve(
  arrival: Arrival,
  request: IncomingMessage,
  response: ServerResponse,
  { limits, admission, openRecord, findRelaying }: ListenOptions,
): Promise<void> {
  const { apis, method, path, match, awaitsContinue } = arrival;
  const { url = "", headers } = request;
  const setReplyHeader = headerSetter(response);
  const record = openRecord?.(`${method} ${path}`, headers, setReplyHeader);
  if (record) response.setHeader(REQUEST_ID_HEADER, record.requestId);
  let ticket: Ticket | undefined;
  try {
    ticket = admitHttp(admission, request, response, match?.route);
    const context = { record, memory: ticket.memory, signal: leaveSignal(response), headers, setReplyHeader };
    const isServed = match !== undefined && !match.route.catchAll;
    const relaying = url.startsWith("/") && findRelaying?.(`${method} ${withoutQuery(url)}`, isServed);
    // A request that nothing can serve is refused before its body is read.
    if (!relaying && !isServed) await settleMatch(arrival, context);
    const body = await readRawBody(
      request,
      headers,
      limits,
      ticket,
      () => awaitsContinue && response.writeContinue(),
    );
    const inflate = (): Promise<Buffer> => inflatedBody(body, headers, limits, ticket);
    const plainBody = encodingOf(headers) === "" ? body : canInflate(headers) ? await inflate() : undefined;
    record?.received();

    async function translate(own: CallContext): Promise<HttpReply> {
      const first = isServed ? match : relaying ? await settleMatch(arrival, own) : (arrival.match as Match);
      const query = queryOf(url);
      const whole = { method, path, query, body: plainBody ?? (await inflate()) };
      const taker = first.route.takes ? await routeTaking(apis, first, whole, own) : first;
      arrival.match = taker;
      return await charged(own, () => taker.route.handle(withParams(whole, taker), own));
    }

    if (!relaying) return send(response, await translate(context));
    const wire = { method: request.method as string, path: url, headers, body };
    const stream = streamTo(response, context.signal);
    const outcome = await relaying.call({ request: wire, plainBody, stream, translate }, context);
    if ("relayed" in outcome) endWith(response, outcome.relayed);
    else send(response, outcome.translated);
  } catch (thrown) {
    const gone = request.socket.destroyed && !(thrown instanceof FerryError);
    record?.fail(gone ? callerLeft() : thrown);
    // Another call that is short of memory can have this one's at once.
    if (lacksRoom(thrown)) ticket?.close();
    if (!request.socket.destroyed) refuse(toFerryError(thrown), arrival, request, response);
  } finally {
    record?.end();
  }
}

/** For a request that no fixed route has, or only a catch-all. */
async function settleMatch(arrival: Arrival, context: CallContext): Promise<Match> {
  const { apis, method, path } = arrival;
  arrival.match = (await lookUpRoute(apis, method, path, context)) ?? arrival.match;
  if (!arrival.match) throw new FerryError("NOT_FOUND", `no such route: ${method} ${quote(path)}`);
  return arrival.match;
}

function refuse(
  error: FerryError,
  { match }: Arrival,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  // Discarding the rest of the body lets a client that writes before it reads see the refusal.
  request.resume();
  // A stream that breaks off must not look as if it had ended.
  if (response.headersSent) request.socket.destroySoon();
  else if (error.reply) endWith(response, error.reply);
  else send(response, (match?.api.errorReply ?? jsonErrorReply)(error));
}

function callerLeft(): FerryError {
  return new FerryError("CANCELLED", "the caller closed the connection");
}

function leaveSignal(response: ServerResponse): CallContext["signal"] {
  const signal = new Abortable();
  response.on("close", () => {
    if (!response.writableEnded) signal.abort(callerLeft());
  });
  return signal;
}

function headerSetter(response: ServerResponse): NonNullable<CallContext["setReplyHeader"]> {
  return (name, value) => {
    // One of several calls that a request made may end after the request has been answered.
    if (response.headersSent) return;
    if (typeof value === "string" || value.length > 0) response.setHeader(name, value);
    else if (response.hasHeader(name)) response.removeHeader(name);
  };
}

export function send(response: ServerResponse, { status = 200, headers, body }: HttpReply): void {
  const length = body.reduce((sum, chunk) => sum + chunk.length, 0);
  response.writeHead(status, amend(headers ?? {}, { "content-length": length }));
  for (const chunk of body.slice(0, -1)) response.write(chunk);
  response.end(body.at(-1));
}
