// What the listener serves: routes over bytes, and the functions that make one from a method with a schema.

import type { CallContext } from "../../../ir/backend.js";
import { charged, chargedBriefly } from "../../../ir/memory/charge.js";
import { inSlices } from "../../../ir/slices/in-slices.js";
import { andThen, type Eventually, promised } from "../../../support/eventually.js";
import { type GrpcMethod, type Outgoing, outgoing, outgoingReply } from "../method.js";

type Handler<In, Out> = (input: In, context: CallContext) => Out;

/** A served RPC. It deals in bytes, so the listener needs no schema. */
export type GrpcRoute = {
  readonly path: string;
  /** A liveness or readiness probe, which needs no token and is answered however busy the sidecar is. */
  readonly probe?: boolean;
  /** Each streamed request is in use until its one reply, and not just until the next is read. */
  readonly repliesToEach?: boolean;
} & (
  | { readonly type: "unary"; readonly handle: Handler<Uint8Array, Promise<Outgoing>> }
  | {
      readonly type: "clientStream";
      readonly handle: Handler<AsyncIterable<Uint8Array>, Promise<Outgoing>>;
    }
  | { readonly type: "serverStream"; readonly handle: Handler<Uint8Array, AsyncIterable<Outgoing>> }
  | { readonly type: "bidi"; readonly handle: Handler<AsyncIterable<Uint8Array>, AsyncIterable<Outgoing>> }
);

export function unary<Req, Res>(
  method: GrpcMethod<Req, Res>,
  handler: Handler<Req, Eventually<Partial<Res>>>,
): GrpcRoute {
  return {
    path: method.path,
    type: "unary",
    handle: (bytes, context) =>
      promised(() =>
        andThen(
          inSlices(context, () => method.request.decode(bytes)),
          (request) => charged(context, () => handler(request, context)),
        ),
      ).then((reply) => outgoingReply(method.response, reply, context)),
  };
}

export function clientStream<Req, Res>(
  method: GrpcMethod<Req, Res>,
  handler: Handler<AsyncIterable<Req>, Promise<Partial<Res>>>,
): GrpcRoute {
  return {
    path: method.path,
    type: "clientStream",
    handle: async (messages, context) =>
      outgoing(method.response, await handler(decoded(method, messages, context), context)),
  };
}

export function serverStream<Req, Res>(
  method: GrpcMethod<Req, Res>,
  handler: Handler<Req, AsyncIterable<Partial<Res>>>,
): GrpcRoute {
  return {
    path: method.path,
    type: "serverStream",
    handle: (bytes, context) =>
      mapped(
        charged(context, () => handler(method.request.decode(bytes), context)),
        (message) => outgoing(method.response, message),
      ),
  };
}

export function bidiStream<Req, Res>(
  method: GrpcMethod<Req, Res>,
  handler: Handler<AsyncIterable<Req>, AsyncIterable<Partial<Res>>>,
): GrpcRoute {
  return {
    path: method.path,
    type: "bidi",
    handle: (messages, context) =>
      mapped(handler(decoded(method, messages, context), context), (message) =>
        outgoing(method.response, message),
      ),
  };
}

export function asProbe(route: GrpcRoute): GrpcRoute {
  return { ...route, probe: true };
}

function decoded<Req>(
  method: GrpcMethod<Req, unknown>,
  messages: AsyncIterable<Uint8Array>,
  context: CallContext,
): AsyncIterable<Req> {
  return mapped(messages, (bytes) => chargedBriefly(context, () => method.request.decode(bytes)));
}

async function* mapped<From, To>(items: AsyncIterable<From>, convert: (item: From) => To): AsyncIterable<To> {
  for await (const item of items) yield convert(item);
}
