import { isUtf8 } from "node:buffer";
import { bytesOf, copyBytes } from "../../ir/bytes.js";
import { invalid, tensorLabel } from "../../ir/error.js";
import { ItemCount } from "../../ir/item-count.js";
import { allocate } from "../../ir/memory/charge.js";
import { ITEMS_AT_ONCE, inRanges } from "../../ir/slices/loops.js";
import { atOnce, complete, type Work } from "../../ir/slices/work.js";
import {
  elementCount,
  formatShape,
  type NumericTensor,
  type Shape,
  type StringTensor,
  type Tensor,
} from "../../ir/tensor.js";
import type { Parameter } from "../../ir/value.js";
import { BACKSLASH, CLOSE_LIST, COMMA, OPEN_LIST, QUOTE, SPACE } from "./ascii.js";
import { doubleText } from "./double-text.js";
import { numberPrinter } from "./number-printer.js";
import { plainEnd, viewOf } from "./plain-text.js";

export interface WriteOptions {
  /** One list whatever the shape, so a scalar is `[x]`. */
  readonly flat?: boolean;
  /** "text", the default, refuses what is not UTF-8; "base64" writes `{"b64": ...}`; "auto" does so only where it must. */
  readonly strings?: "text" | "base64" | "auto";
  /** Words the refusal of a string that is not UTF-8. */
  readonly notText?: (name: string, position: number) => Error;
  /** NaN is written as null, for readers that refuse the bare token. */
  readonly nanAsNull?: boolean;
}

/** Up to this many characters, a loop is quicker than a call into Node. */
const SHORT_TEXT = 48;
const FIRST_CHUNK_BYTES = 1024;
const MAX_CHUNK_BYTES = 2 ** 20;
/** Among so few values each may be large, and then pauses by itself. */
const FEW_VALUES = 64;

/** By byte, for those that a JSON string cannot hold as they are. */
const ESCAPES = Array.from({ length: BACKSLASH + 1 }, (_, byte) =>
  JSON.stringify(String.fromCharCode(byte)).slice(1, -1),
);

/** Builds a document as chunks of UTF-8. The caller writes the punctuation between values. */
export class JsonWriter {
  private readonly chunks: Uint8Array[] = [];
  private out = Buffer.allocUnsafe(FIRST_CHUNK_BYTES);
  private viewed: { readonly out: Buffer; readonly view: DataView } | undefined;
  private at = 0;
  private nextChunkBytes = 4 * FIRST_CHUNK_BYTES;

  constructor(private readonly emptyLists = new ItemCount("lists without values")) {}

  /** Appends what is already JSON. */
  text(json: string): this {
    if (json.length <= SHORT_TEXT && this.triedAsAscii(json)) return this;
    this.reserve(Buffer.byteLength(json));
    this.at += this.out.write(json, this.at);
    return this;
  }

  string(value: string): this {
    return this.text(JSON.stringify(value));
  }

  parameter(value: Parameter): this {
    if (typeof value === "string") return this.string(value);
    if (typeof value === "object") return this.text(value.json);
    return this.text(typeof value === "number" ? doubleText(value) : String(value));
  }

  tensor(name: string, tensor: Tensor, options: WriteOptions = {}): this {
    const shape = options.flat ? [elementCount(tensor.shape)] : tensor.shape;
    const count = elementCount(shape);
    if (count === 0) this.empty(name, shape);
    else if (count <= ITEMS_AT_ONCE) atOnce(this.values(name, tensor, shape, options));
    else this.apart(count, (part) => part.values(name, tensor, shape, options));
    return this;
  }

  /** Writes `count` values with commas between them. `write` must use the writer that it is given. */
  each(count: number, write: (writer: JsonWriter, index: number) => unknown): this {
    if (count <= FEW_VALUES) for (let index = 0; index < count; index++) this.one(index, write);
    else this.apart(count, (part) => inRanges(count, 1, (index) => part.one(index, write)));
    return this;
  }

  finish(): Uint8Array[] {
    return [...this.chunks, this.out.subarray(0, this.at)];
  }

  private one(index: number, write: (writer: JsonWriter, index: number) => unknown): void {
    if (index > 0) this.byte(COMMA);
    write(this, index);
  }

  /** Work that may pause fills a writer of its own, whose chunks then join these. */
  private apart(size: number, write: (part: JsonWriter) => Work<unknown>): void {
    const chunks = complete(size, filling(new JsonWriter(this.emptyLists), write));
    this.chunks.push(this.out.subarray(0, this.at), ...chunks);
    this.out = this.out.subarray(this.at);
    this.at = 0;
  }

  private reserve(sizeBytes: number): void {
    if (this.at + sizeBytes <= this.out.length) return;
    this.chunks.push(this.out.subarray(0, this.at));
    this.out = allocate(Math.max(sizeBytes, this.nextChunkBytes));
    this.nextChunkBytes = Math.min(this.out.length * 4, MAX_CHUNK_BYTES);
    this.at = 0;
  }

  private byte(byte: number): void {
    this.reserve(1);
    this.out[this.at++] = byte;
  }

  private values(name: string, tensor: Tensor, shape: Shape, options: WriteOptions): Work<void> {
    if (tensor.dtype === "string")
      return this.nest(shape, 1, (start, end) => this.strings(name, tensor, start, end, options));
    if (tensor.dtype === "bool")
      return this.nest(shape, 1, (start, end) =>
        this.words(start, end, (i) => (tensor.data[i] ? "true" : "false")),
      );
    return this.numbers(tensor, shape, options);
  }

  /** Writes the lists of a shape without zeros. `run` writes values that are all within the last `runAxes` axes. */
  private *nest(shape: Shape, runAxes: number, run: (start: number, end: number) => void): Work<void> {
    const count = elementCount(shape);
    const runLength = elementCount(shape.slice(-runAxes));
    this.bytes(OPEN_LIST, shape.length);
    for (let start = 0; ; ) {
      const end = Math.min(nextMultiple(start, runLength), nextMultiple(start, ITEMS_AT_ONCE));
      run(start, end);
      if (end === count) break;
      const ended = listsEndingAt(end, shape);
      this.bytes(CLOSE_LIST, ended);
      this.byte(COMMA);
      this.bytes(OPEN_LIST, ended);
      start = end;
      if (end % ITEMS_AT_ONCE === 0) yield;
    }
    this.bytes(CLOSE_LIST, shape.length);
  }

  private bytes(byte: number, count: number): void {
    for (let i = 0; i < count; i++) this.byte(byte);
  }

  /** No data bounds the text of an empty tensor, so its size is checked first. */
  private empty(name: string, shape: Shape): void {
    const outer = shape.slice(0, shape.indexOf(0));
    this.emptyLists.add(
      `${tensorLabel(name)} of shape ${formatShape(shape)}, as nested JSON lists,`,
      outer.reduceRight((inner, size) => size * inner + 1, 1),
    );
    atOnce(this.nest(outer, 1, (start, end) => this.words(start, end, () => "[]")));
  }

  /** The printer writes all the rows of the last two axes at once, which matters where rows are short. */
  private numbers(tensor: NumericTensor, shape: Shape, { nanAsNull }: WriteOptions): Work<void> {
    const rowLength = shape.at(-1) ?? 1;
    const print = numberPrinter(tensor, rowLength, (text, start, end) => {
      const piece = nanAsNull ? bytesOf(text.subarray(start, end)) : undefined;
      if (piece?.includes("NaN")) {
        this.text(piece.toString("latin1").replaceAll("NaN", "null"));
        return;
      }
      this.reserve(end - start);
      copyBytes(text, start, end, this.out, this.at);
      this.at += end - start;
    });
    return this.nest(shape, 2, print);
  }

  private words(start: number, end: number, wordAt: (index: number) => string): void {
    for (let i = start; i < end; i++) {
      if (i > start) this.byte(COMMA);
      this.text(wordAt(i));
    }
  }

  /** Writes the text if it is ASCII. */
  private triedAsAscii(text: string): boolean {
    this.reserve(text.length);
    const { out, at } = this;
    for (let i = 0; i < text.length; i++) {
      const code = text.charCodeAt(i);
      if (code > 0x7f) return false;
      out[at + i] = code;
    }
    this.at += text.length;
    return true;
  }

  private strings(
    name: string,
    { data }: StringTensor,
    start: number,
    end: number,
    { strings = "text", notText = notUtf8 }: WriteOptions,
  ): void {
    for (let i = start; i < end; i++) {
      if (i > start) this.byte(COMMA);
      const bytes = data[i] as Uint8Array;
      if (strings !== "base64" && this.plain(bytes)) continue;
      if (strings !== "base64" && isUtf8(bytes)) this.quoted(bytes);
      else if (strings !== "text") this.text(`{"b64":"${bytesOf(bytes).toString("base64")}"}`);
      else throw notText(name, i);
    }
  }

  /** Writes a string if it is ASCII that needs no escape, as most are. */
  private plain(bytes: Uint8Array): boolean {
    this.reserve(bytes.length + 2);
    const { out } = this;
    const start = this.at + 1;
    const end = start + bytes.length;
    out.set(bytes, start);
    if (this.viewed?.out !== out) this.viewed = { out, view: viewOf(out) };
    if (plainEnd(this.viewed.view, start, end) < end) return false;
    out[start - 1] = QUOTE;
    out[end] = QUOTE;
    this.at = end + 1;
    return true;
  }

  private quoted(bytes: Uint8Array): void {
    this.byte(QUOTE);
    for (let i = 0; i < bytes.length; i++) {
      const byte = bytes[i] as number;
      if (needsEscape(byte)) this.text(ESCAPES[byte] as string);
      else this.byte(byte);
    }
    this.byte(QUOTE);
  }
}

function* filling(part: JsonWriter, write: (part: JsonWriter) => Work<unknown>): Work<Uint8Array[]> {
  yield* write(part);
  return part.finish();
}

function notUtf8(name: string, position: number): Error {
  return invalid(
    `${tensorLabel(name)} cannot be written as JSON text: the string at position ${position} is not valid UTF-8`,
  );
}

function nextMultiple(after: number, step: number): number {
  return after - (after % step) + step;
}

/** How many nested lists close after `count` values, where more follow. */
function listsEndingAt(count: number, shape: Shape): number {
  let ended = 0;
  for (let length = shape.at(-1) as number; count % length === 0; )
    length *= shape.at(-1 - ++ended) as number;
  return ended;
}

function needsEscape(byte: number): boolean {
  return byte < SPACE || byte === QUOTE || byte === BACKSLASH;
}
