import { isUtf8 } from "node:buffer";
import { bytesOf, viewAs } from "../../ir/bytes.js";
import { isFloat } from "../../ir/dtype.js";
import { elementsOf, type NumberArray } from "../../ir/elements.js";
import { invalid, tensorLabel } from "../../ir/error.js";
import { ItemCount } from "../../ir/item-count.js";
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
import {
  MAX_NUMBER_BYTES,
  writeAscii,
  writeFloat32,
  writeFloat64,
  writeInteger,
  writeInteger64,
} from "./write-number.js";

export interface WriteOptions {
  /** One list whatever the shape, so a scalar is `[x]`. */
  readonly flat?: boolean;
  /** "text", the default, refuses what is not UTF-8; "base64" writes `{"b64": ...}`; "auto" does so only where it must. */
  readonly strings?: "text" | "base64" | "auto";
}

/** Writes one element at `at` and returns the offset after it. */
type Format = (out: Uint8Array, at: number, index: number) => number;

const FIRST_CHUNK_BYTES = 1024;
const MAX_CHUNK_BYTES = 2 ** 20;

/** By byte, for those that a JSON string cannot hold as they are. */
const ESCAPES = Array.from({ length: BACKSLASH + 1 }, (_, byte) =>
  JSON.stringify(String.fromCharCode(byte)).slice(1, -1),
);

/** Builds a document as chunks of UTF-8. The caller writes the punctuation between values. */
export class JsonWriter {
  private readonly chunks: Uint8Array[] = [];
  private out = Buffer.allocUnsafe(FIRST_CHUNK_BYTES);
  private at = 0;
  private readonly emptyLists = new ItemCount("lists without values");

  /** Appends what is already JSON. */
  text(json: string): this {
    this.reserve(Buffer.byteLength(json));
    this.at += this.out.write(json, this.at);
    return this;
  }

  string(value: string): this {
    return this.text(JSON.stringify(value));
  }

  parameter(value: Parameter): this {
    if (typeof value === "string") return this.string(value);
    if (typeof value !== "number") return this.text(String(value));
    this.reserve(MAX_NUMBER_BYTES);
    this.at = writeFloat64(this.out, this.at, value);
    return this;
  }

  tensor(name: string, tensor: Tensor, options: WriteOptions = {}): this {
    const shape = options.flat ? [elementCount(tensor.shape)] : tensor.shape;
    if (shape.includes(0)) this.empty(name, shape);
    else if (tensor.dtype === "string")
      this.nest(shape, (start, end) => this.strings(name, tensor, start, end, options));
    else {
      const format = formatOf(tensor);
      this.nest(shape, (start, end) => this.elements(format, start, end));
    }
    return this;
  }

  finish(): Uint8Array[] {
    return [...this.chunks, this.out.subarray(0, this.at)];
  }

  private reserve(sizeBytes: number): void {
    if (this.at + sizeBytes <= this.out.length) return;
    this.chunks.push(this.out.subarray(0, this.at));
    this.out = Buffer.allocUnsafe(Math.max(sizeBytes, Math.min(this.out.length * 4, MAX_CHUNK_BYTES)));
    this.at = 0;
  }

  private byte(byte: number): void {
    this.reserve(1);
    this.out[this.at++] = byte;
  }

  /** Writes the lists of a shape without zeros. `run` fills each innermost one. */
  private nest(shape: Shape, run: (start: number, end: number) => void, axis = 0, index = 0): void {
    const size = shape[axis] ?? 1;
    if (shape.length > 0) this.byte(OPEN_LIST);
    if (axis >= shape.length - 1) run(index * size, (index + 1) * size);
    else {
      for (let i = 0; i < size; i++) {
        if (i > 0) this.byte(COMMA);
        this.nest(shape, run, axis + 1, index * size + i);
      }
    }
    if (shape.length > 0) this.byte(CLOSE_LIST);
  }

  /** No data bounds the text of an empty tensor, so its size is checked first. */
  private empty(name: string, shape: Shape): void {
    const outer = shape.slice(0, shape.indexOf(0));
    this.emptyLists.add(
      `${tensorLabel(name)} of shape ${formatShape(shape)}, as nested JSON lists,`,
      outer.reduceRight((inner, size) => size * inner + 1, 1),
    );
    this.nest(outer, (start, end) => this.elements((out, at) => writeAscii(out, at, "[]"), start, end));
  }

  private elements(format: Format, start: number, end: number): void {
    for (let i = start; i < end; i++) {
      this.reserve(MAX_NUMBER_BYTES + 1);
      if (i > start) this.out[this.at++] = COMMA;
      this.at = format(this.out, this.at, i);
    }
  }

  private strings(
    name: string,
    { data }: StringTensor,
    start: number,
    end: number,
    { strings = "text" }: WriteOptions,
  ): void {
    for (let i = start; i < end; i++) {
      if (i > start) this.byte(COMMA);
      const bytes = data[i] as Uint8Array;
      if (strings !== "base64" && isUtf8(bytes)) this.quoted(bytes);
      else if (strings !== "text") this.text(`{"b64":"${bytesOf(bytes).toString("base64")}"}`);
      else
        throw invalid(
          `${tensorLabel(name)} cannot be written as JSON text: the string at position ${i} is not valid UTF-8`,
        );
    }
  }

  private quoted(bytes: Uint8Array): void {
    this.byte(QUOTE);
    for (let i = 0; i < bytes.length; i++) {
      const byte = bytes[i] as number;
      this.reserve("\\u0000".length);
      if (byte < SPACE || byte === QUOTE || byte === BACKSLASH)
        this.at = writeAscii(this.out, this.at, ESCAPES[byte] as string);
      else this.out[this.at++] = byte;
    }
    this.byte(QUOTE);
  }
}

function formatOf(tensor: NumericTensor): Format {
  const { dtype, data } = tensor;
  if (dtype === "bool") return (out, at, i) => writeAscii(out, at, data[i] ? "true" : "false");
  if (dtype === "int64" || dtype === "uint64") {
    const words = viewAs<NumberArray>(dtype === "int64" ? Int32Array : Uint32Array, data);
    return (out, at, i) =>
      writeInteger64(out, at, words[2 * i + 1] as number, (words[2 * i] as number) >>> 0);
  }
  const values = elementsOf(tensor) as NumberArray;
  if (dtype === "float64") return (out, at, i) => writeFloat64(out, at, values[i] as number);
  // The 16-bit floats are printed as float32, so that a reader without those types gets the same value too.
  if (isFloat(dtype)) return (out, at, i) => writeFloat32(out, at, values[i] as number);
  return (out, at, i) => writeInteger(out, at, values[i] as number);
}
