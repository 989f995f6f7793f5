import type { CallContext } from "./backend.js";

export interface StoredObject {
  readonly cid: string;
  readonly sizeBytes: number;
}

export interface ByteRange {
  readonly start: number;
  /** Exclusive. */
  readonly end: number;
}

export interface PutOptions {
  /** The object may expire even in a durable store, as inference outputs do. */
  readonly ephemeral?: boolean;
}

/** Content-addressed bytes. A malformed CID is INVALID_ARGUMENT and a missing object NOT_FOUND. */
export interface Store {
  put(
    chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
    context: CallContext,
    options?: PutOptions,
  ): Promise<StoredObject>;
  /** A range is cut at the end of the object. Corruption may show only at the end, so read it all before trusting it. */
  get(cid: string, context: CallContext, range?: ByteRange): AsyncIterable<Uint8Array>;
  stat(cid: string, context: CallContext): Promise<StoredObject>;
  close(): Promise<void>;
}
