import { CidHasher, parseCid } from "../../codecs/cid.js";
import type { Bytes } from "../../codecs/collect.js";
import { PREFIX_BYTES } from "../../codecs/safetensors/format.js";
import { type CallContext, contextWith } from "../../ir/backend.js";
import { FerryError, invalid, readingReply } from "../../ir/error.js";
import type { Store, StoredObject } from "../../ir/store.js";
import type { GrpcClient } from "../../transport/grpc/client/client.js";
import { upstreamError } from "../../transport/upstream-error.js";
import { toChunks } from "./chunks.js";
import { encodeMetadata } from "./tensor.js";
import {
  Format,
  GetTensor,
  GetTensorInfo,
  PutTensor,
  type PutTensorRequest,
  type PutTensorResponse,
} from "./wire.js";

/** Tells a Tensorferry that a put may expire, as an inference output does. The protocol has no way to delete one. */
export const EPHEMERAL_HEADER = "x-tensorferry-ephemeral";

export interface StoreClient extends Omit<Store, "get"> {
  /** The whole file. A mismatch with the CID is thrown at its end, so none of it may be used before then. */
  get(cid: string, context: CallContext): AsyncIterable<Uint8Array>;
}

/**
 * A TensorService as a store of safetensors files. Nothing it says is trusted: ipfrs's own service is a mock
 * whose constant replies would otherwise pass for success.
 */
export function storeClient(client: GrpcClient): StoreClient {
  return {
    async put(chunks, given, options): Promise<StoredObject> {
      const headers = options?.ephemeral ? { ...given.headers, [EPHEMERAL_HEADER]: "true" } : given.headers;
      const context = contextWith(given, { headers });
      const hasher = new CidHasher();
      const stored = readStored(
        await client.clientStream(PutTensor, uploadMessages(chunks, hasher), context),
      );
      checkHash(stored.cid, hasher);
      return { cid: stored.cid, sizeBytes: hasher.sizeBytes };
    },
    async *get(text, context): AsyncIterable<Uint8Array> {
      const cid = parseCid(text);
      const hasher = new CidHasher();
      try {
        for await (const { data } of client.serverStream(
          GetTensor,
          { cid, format: Format.SAFETENSORS },
          context,
        )) {
          hasher.update(data);
          yield data;
        }
      } catch (error) {
        blameMissingCid(error);
      }
      checkHash(cid, hasher);
    },
    async stat(text, context): Promise<StoredObject> {
      const cid = parseCid(text);
      const stored = readStored(await client.unary(GetTensorInfo, { cid }, context).catch(blameMissingCid));
      if (stored.cid !== cid)
        throw upstreamError("INTERNAL", `the upstream described ${stored.cid} when asked for ${cid}`);
      return stored;
    },
    close: async () => client.close(),
  };
}

export function readStored(reply: PutTensorResponse): StoredObject {
  return readingReply(() => {
    const stored = { cid: parseCid(reply.cid), sizeBytes: Number(reply.size) };
    if (stored.sizeBytes <= PREFIX_BYTES)
      throw invalid(`${stored.sizeBytes} bytes cannot be the size of ${stored.cid}`);
    return stored;
  });
}

export function isNotFound(error: unknown): error is FerryError {
  return error instanceof FerryError && error.code === "NOT_FOUND";
}

async function* uploadMessages(file: Bytes, hasher: CidHasher): AsyncIterable<Partial<PutTensorRequest>> {
  yield { metadata: encodeMetadata(undefined, "SAFETENSORS") };
  for await (const { data } of toChunks(file)) {
    hasher.update(data);
    yield { chunk: data };
  }
}

function checkHash(cid: string, hasher: CidHasher): void {
  const actual = hasher.finish();
  if (actual !== cid)
    throw upstreamError(
      "DATA_LOSS",
      `the upstream's bytes do not match their CID: ${cid} is given for ${actual}`,
    );
}

/** A store that lacks a CID is healthy: the mistake lies with whoever named it. */
function blameMissingCid(error: unknown): never {
  throw isNotFound(error) ? upstreamError(error.code, error.message, "caller") : error;
}
