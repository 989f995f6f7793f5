// How an RPC and the codecs of its messages are described, for the listener and the client alike.

import type { CallContext } from "../../ir/backend.js";
import type { Gathered } from "../../ir/bytes.js";
import { allocate } from "../../ir/memory/charge.js";
import { inSlices } from "../../ir/slices/in-slices.js";
import { complete, type Work } from "../../ir/slices/work.js";
import { andThen, type Eventually } from "../../support/eventually.js";

/** A copy of less than this is within a slice. */
const LONG_COPY_BYTES = 2 ** 21;

export type Outgoing = Uint8Array | Gathered;

export interface MessageCodec<Decoded, Encodable = Decoded> {
  encode(message: Encodable): Uint8Array;
  /** Saves a copy of the whole message. */
  gather?(message: Encodable): Gathered;
  decode(bytes: Uint8Array): Decoded;
}

export function outgoing<Encodable>(codec: MessageCodec<unknown, Encodable>, message: Encodable): Outgoing {
  return codec.gather ? codec.gather(message) : codec.encode(message);
}

export function inOnePiece(message: Outgoing): Uint8Array {
  if (message instanceof Uint8Array) return message;
  const bytes = Buffer.allocUnsafe(message.length);
  message.copy(bytes, 0);
  return bytes;
}

/**
 * Encodes a call's one reply. A large one of many parts is put in one piece here, in slices, since framing it would do that all at once.
 */
export function outgoingReply<Encodable>(
  codec: MessageCodec<unknown, Encodable>,
  reply: Encodable,
  context: CallContext,
): Eventually<Outgoing> {
  return andThen(
    inSlices(context, () => outgoing(codec, reply)),
    (message) => {
      const { length } = message;
      if (message instanceof Uint8Array || length <= LONG_COPY_BYTES || message.pieces()) return message;
      return inSlices(context, () => complete(length, joining(message, length)));
    },
  );
}

function* joining(message: Gathered, length: number): Work<Uint8Array> {
  const bytes = allocate(length);
  yield* message.copying(bytes, 0);
  return bytes;
}

/** One RPC, as both its servers and its clients see it. */
export interface GrpcMethod<Request, Response> {
  /** `/package.Service/Method` */
  readonly path: string;
  readonly request: MessageCodec<Request, Partial<Request>>;
  readonly response: MessageCodec<Response, Partial<Response>>;
}
