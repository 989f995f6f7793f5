import protobuf from "protobufjs";
import { copyBytes, type Gathered } from "../../ir/bytes.js";

/** Below this, keeping a reference costs more than copying twice. */
const MIN_REFERENCED_BYTES = 1024;

/**
 * protobufjs copies a tensor into its buffer, moves it once for each message around it, and copies it again to finish.
 * This writer leaves large bytes and the lengths of nested messages out of that buffer, and puts them in on the way
 * to the target, so that a tensor is copied once.
 */
export class GatherWriter extends protobuf.BufferWriter implements Gathered {
  /** Where in the buffer each of `#inserts` belongs, in ascending order. */
  readonly #offsets: number[] = [];
  /** Bytes, or a nested message's length. While that message is open, the size of all that came before it. */
  readonly #inserts: (Uint8Array | number)[] = [];
  readonly #open: number[] = [];
  #insertedBytes = 0;

  get length(): number {
    return this.len + this.#insertedBytes;
  }

  get byteLength(): number {
    return this.length;
  }

  override bytes(value: Uint8Array | string): protobuf.Writer {
    if (typeof value === "string" || value.length < MIN_REFERENCED_BYTES) return super.bytes(value);
    this.uint32(value.length);
    this.#insert(value);
    this.#insertedBytes += value.length;
    return this;
  }

  override fork(): protobuf.Writer {
    this.#open.push(this.#inserts.length);
    this.#insert(this.length);
    return this;
  }

  override ldelim(): protobuf.Writer {
    const index = this.#open.pop() as number;
    const length = this.length - (this.#inserts[index] as number);
    this.#inserts[index] = length;
    this.#insertedBytes += Math.ceil((32 - Math.clz32(length | 1)) / 7);
    return this;
  }

  copy(target: Uint8Array, targetStart: number): void {
    const written = this.finish();
    let from = 0;
    let at = targetStart;
    for (let index = 0; index < this.#inserts.length; index++) {
      const to = this.#offsets[index] as number;
      const insert = this.#inserts[index] as Uint8Array | number;
      at = copyBytes(written, from, to, target, at);
      at =
        typeof insert === "number"
          ? writeVarint(insert, target, at)
          : copyBytes(insert, 0, insert.length, target, at);
      from = to;
    }
    copyBytes(written, from, written.length, target, at);
  }

  #insert(insert: Uint8Array | number): void {
    this.#offsets.push(this.len);
    this.#inserts.push(insert);
  }
}

function writeVarint(value: number, target: Uint8Array, at: number): number {
  for (; value > 0x7f; value >>>= 7) target[at++] = value | 0x80;
  target[at] = value;
  return at + 1;
}
