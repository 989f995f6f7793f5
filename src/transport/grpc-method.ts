import type { MethodDefinition } from "@grpc/grpc-js";
import { bytesOf } from "../ir/bytes.js";
import { invalid } from "../ir/error.js";

export interface MessageCodec<Decoded, Encodable = Decoded> {
  encode(message: Encodable): Uint8Array;
  decode(bytes: Uint8Array): Decoded;
}

/** One RPC, as both its servers and its clients see it. */
export interface GrpcMethod<Request, Response> {
  /** `/package.Service/Method` */
  readonly path: string;
  readonly request: MessageCodec<Request, Partial<Request>>;
  readonly response: MessageCodec<Response, Partial<Response>>;
}

/** A method as one of gRPC's own packages defines it. */
export function libraryMethod<Request, Response>(
  definition: MethodDefinition<Request, Response>,
): GrpcMethod<Request, Response> {
  return {
    path: definition.path,
    request: libraryCodec(definition.requestSerialize, definition.requestDeserialize),
    response: libraryCodec(definition.responseSerialize, definition.responseDeserialize),
  };
}

function libraryCodec<T>(
  serialize: (message: T) => Buffer,
  deserialize: (bytes: Buffer) => T,
): MessageCodec<T, Partial<T>> {
  return {
    encode: (message) => serialize(message as T),
    decode(bytes: Uint8Array): T {
      try {
        return deserialize(bytesOf(bytes));
      } catch (error) {
        throw invalid(`the message is not valid: ${(error as Error).message}`);
      }
    },
  };
}
