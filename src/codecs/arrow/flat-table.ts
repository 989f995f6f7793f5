import { bytesOf } from "../../ir/bytes.js";
import { type FerryError, invalid } from "../../ir/error.js";

export function malformed(reason: string): FerryError {
  return invalid(`malformed Arrow data: ${reason}`);
}

/**
 * A FlatBuffers table, read by field number with every offset checked. Flechette's decoder trusts the lengths
 * it reads, so one wrong byte could make it allocate gigabytes.
 */
export class FlatTable {
  readonly #bytes: Uint8Array;
  readonly #start: number;

  /** `pointer` is where the offset of the table is stored; the root's is at 0. */
  constructor(bytes: Uint8Array, pointer = 0) {
    this.#bytes = bytes;
    this.#start = this.#follow(pointer);
  }

  /** An absent field is 0, which is the default of every field that is read here. */
  integer(field: number, widthBytes: 1 | 2 | 4 | 8): number {
    const at = this.#locate(field);
    return at === undefined ? 0 : this.#count(at, widthBytes);
  }

  table(field: number): FlatTable | undefined {
    const at = this.#locate(field);
    return at === undefined ? undefined : new FlatTable(this.#bytes, at);
  }

  text(field: number): string {
    const { start, length } = this.#vector(field, 1);
    return this.#slice(start, length).toString();
  }

  tables(field: number): FlatTable[] {
    const { start, length } = this.#vector(field, 4);
    return Array.from({ length }, (_, i) => new FlatTable(this.#bytes, start + 4 * i));
  }

  /** A vector of structs that hold two longs. */
  pairs(field: number): [number, number][] {
    const { start, length } = this.#vector(field, 16);
    return Array.from({ length }, (_, i) => [
      this.#count(start + 16 * i, 8),
      this.#count(start + 16 * i + 8, 8),
    ]);
  }

  #vector(field: number, strideBytes: number): { start: number; length: number } {
    const at = this.#locate(field);
    if (at === undefined) return { start: 0, length: 0 };
    const head = this.#follow(at);
    const length = this.#count(head, 4);
    this.#slice(head + 4, length * strideBytes);
    return { start: head + 4, length };
  }

  #locate(field: number): number | undefined {
    const vtable = this.#start - this.#slice(this.#start, 4).readInt32LE();
    const slot = 4 + 2 * field;
    const offset = slot < this.#count(vtable, 2) ? this.#count(vtable + slot, 2) : 0;
    return offset === 0 ? undefined : this.#start + offset;
  }

  #follow(pointer: number): number {
    return pointer + this.#count(pointer, 4);
  }

  #count(at: number, widthBytes: number): number {
    const bytes = this.#slice(at, widthBytes);
    const value = widthBytes === 8 ? Number(bytes.readBigUInt64LE()) : bytes.readUIntLE(0, widthBytes);
    if (!Number.isSafeInteger(value)) throw malformed("a length is negative or over 2^53-1");
    return value;
  }

  #slice(at: number, lengthBytes: number): Buffer {
    if (at < 0 || at + lengthBytes > this.#bytes.length)
      throw malformed("an offset points outside its message");
    return bytesOf(this.#bytes.subarray(at, at + lengthBytes));
  }
}
