import { charge } from "./memory/charge.js";
import { BYTES_AT_ONCE, inRanges } from "./slices/loops.js";
import { complete, type Work } from "./slices/work.js";

export interface TypedArrayClass<T> {
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBuffer, byteOffset: number, length: number): T;
}

/** Bytes that are not yet in one piece. It has the members of a Buffer that grpc-js uses to frame a message. */
export interface Gathered {
  readonly length: number;
  readonly byteLength: number;
  copy(target: Uint8Array, targetStart: number): void;
  /** The same bytes end to end, with each large part as a view. Undefined if there are many. */
  pieces(): Uint8Array[] | undefined;
  /** `copy`, as work that can pause. */
  copying(target: Uint8Array, targetStart: number): Work<void>;
}

/** A typed array over `bytes`, for reading. It copies only when they are unaligned. */
export function viewAs<T>(type: TypedArrayClass<T>, bytes: Uint8Array): T {
  const isAligned = bytes.byteOffset % type.BYTES_PER_ELEMENT === 0;
  if (!isAligned) charge(bytes.length);
  const aligned = isAligned ? bytes : alignedCopy(bytes);
  return new type(aligned.buffer as ArrayBuffer, aligned.byteOffset, aligned.length / type.BYTES_PER_ELEMENT);
}

function alignedCopy(bytes: Uint8Array): Uint8Array {
  return bytes.length <= BYTES_AT_ONCE
    ? new Uint8Array(bytes)
    : complete(bytes.length, joining([bytes], bytes.length));
}

/** The bytes of a typed array, without a copy. */
export function bytesOf(view: ArrayBufferView): Buffer {
  return Buffer.isBuffer(view) ? view : Buffer.from(view.buffer, view.byteOffset, view.byteLength);
}

/** Joins chunks; a lone chunk is returned as it is. */
export function joinBytes(chunks: readonly Uint8Array[]): Buffer {
  if (chunks.length === 1) return bytesOf(chunks[0] as Uint8Array);
  const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  charge(length);
  return length <= BYTES_AT_ONCE ? Buffer.concat(chunks) : complete(length, joining(chunks, length));
}

function* joining(chunks: readonly Uint8Array[], length: number): Work<Buffer> {
  const joined = Buffer.allocUnsafeSlow(length);
  let at = 0;
  for (const chunk of chunks) {
    at = yield* copying(chunk, joined, at);
    yield;
  }
  return joined;
}

/** Gives the offset after the copy. */
export function* copying(from: Uint8Array, to: Uint8Array, at: number): Work<number> {
  yield* inRanges(from.length, BYTES_AT_ONCE, (start, end) => copyBytes(from, start, end, to, at + start));
  return at + from.length;
}

/** Gives the offset after the copy. Short copies are quicker in a loop than through the view that a native copy needs. */
export function copyBytes(from: Uint8Array, start: number, end: number, to: Uint8Array, at: number): number {
  if (end - start > 48) to.set(new Uint8Array(from.buffer, from.byteOffset + start, end - start), at);
  else for (let i = start, out = at; i < end; i++) to[out++] = from[i] as number;
  return at + end - start;
}

/** Gives a function that makes views of `bytes`. For many small views, that is far quicker than `subarray`. */
export function viewMaker({ buffer, byteOffset }: Uint8Array): (start: number, end: number) => Uint8Array {
  return (start, end) => new Uint8Array(buffer, byteOffset + start, end - start);
}
