export interface TypedArrayClass<T> {
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBuffer, byteOffset: number, length: number): T;
}

/** A typed array over `bytes`, for reading. It copies only when they are unaligned. */
export function viewAs<T>(type: TypedArrayClass<T>, bytes: Uint8Array): T {
  const aligned = bytes.byteOffset % type.BYTES_PER_ELEMENT === 0 ? bytes : new Uint8Array(bytes);
  return new type(aligned.buffer as ArrayBuffer, aligned.byteOffset, aligned.length / type.BYTES_PER_ELEMENT);
}

/** The bytes of a typed array, without a copy. */
export function bytesOf(view: ArrayBufferView): Buffer {
  return Buffer.isBuffer(view) ? view : Buffer.from(view.buffer, view.byteOffset, view.byteLength);
}

/** Joins chunks; a lone chunk is returned as it is. */
export function joinBytes(chunks: readonly Uint8Array[]): Buffer {
  return chunks.length === 1 ? bytesOf(chunks[0] as Uint8Array) : Buffer.concat(chunks);
}
