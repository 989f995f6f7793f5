import { viewAs, viewMaker } from "../../ir/bytes.js";
import {
  type FloatDType,
  INTEGER_RANGE,
  type IntegerDType,
  isFloat,
  type NumericDType,
  WIDTH,
} from "../../ir/dtype.js";
import { ARRAY_CLASS, type NumberArray } from "../../ir/elements.js";
import { HALF_FORMATS, type HalfFormat } from "../../ir/half.js";
import type { Limits } from "../../ir/limits.js";
import type { CastMode } from "../../ir/operations/cast.js";
import { spells, wholeSize } from "./decimal.js";
import { NumberToken } from "./number-token.js";
import { MAX_EXACT_POWER, powerOfTen } from "./powers-of-ten.js";
import { decodeBase64, readBase64Object, readString } from "./read-string.js";
import { RunReader } from "./run-reader.js";
import { type JsonKind, KIND_PHRASE, type Scanner, STRINGS_AT_ONCE } from "./scanner.js";

export interface ReadOptions {
  readonly limits: Limits;
  readonly cast?: CastMode;
  /** `{"b64": ...}` is a string element. */
  readonly base64?: boolean;
  /** Some servers write every float that is not finite as null. */
  readonly nullIsNaN?: boolean;
  /** What the refusal of a null among floats goes on to say. */
  readonly nullAdvice?: string;
  /** Some servers copy a string's bytes into their JSON, UTF-8 or not. */
  readonly rawBytes?: boolean;
  /** Told of a tensor of floats whose numbers may need another dtype. */
  readonly onRounded?: () => void;
}

export type Runs = Pick<RunReader, "read" | "forgetWindow">;

export interface ElementReader {
  /** Takes the value at the cursor and stores it, or says what is wrong with it. */
  read(scanner: Scanner, kind: JsonKind, index: number): string | undefined;
  /** A quicker way through the values that `read` would store without a word. */
  readonly runs?: Runs | undefined;
}

/** Elements past the end of `data` are checked and dropped, as a typed array drops them. */
export function numericReader(dtype: NumericDType, data: Uint8Array, options: ReadOptions): ElementReader {
  if (dtype === "bool") return new BoolReader(data);
  return isFloat(dtype) ? new FloatReader(dtype, data, options) : new IntegerReader(dtype, data);
}

class BoolReader implements ElementReader {
  constructor(private readonly data: Uint8Array) {}

  read(scanner: Scanner, kind: JsonKind, index: number): string | undefined {
    if (kind !== "boolean") return `is ${KIND_PHRASE[kind]}, not true or false`;
    this.data[index] = scanner.boolean() ? 1 : 0;
    return undefined;
  }
}

class FloatReader implements ElementReader {
  readonly runs: RunReader | undefined;
  private readonly token = new NumberToken();
  private readonly values: NumberArray;
  private readonly half: HalfFormat | undefined;
  private readonly single: boolean;
  private readonly exact: boolean;

  constructor(
    dtype: FloatDType,
    data: Uint8Array,
    private readonly options: ReadOptions,
  ) {
    this.values = viewAs(ARRAY_CLASS[dtype], data) as NumberArray;
    this.half = dtype === "float16" || dtype === "bfloat16" ? HALF_FORMATS[dtype] : undefined;
    this.single = dtype === "float32";
    this.exact = options.cast === "exact";
    if (!this.exact && (dtype === "float32" || dtype === "float64")) this.runs = new RunReader(dtype, data);
  }

  read(scanner: Scanner, kind: JsonKind, index: number): string | undefined {
    const { token, half } = this;
    if (kind !== "number") {
      if (kind !== "null") return `is ${KIND_PHRASE[kind]}`;
      const { nullIsNaN, nullAdvice } = this.options;
      if (!nullIsNaN) return nullAdvice ? `is null; ${nullAdvice}` : "is null";
      scanner.word("null");
      this.values[index] = half ? half.encode(Number.NaN) : Number.NaN;
      return undefined;
    }
    token.scan(scanner);
    let value = this.single ? token.toFloat32() : token.toFloat64();
    if (half) {
      const bits = half.encode(value);
      this.values[index] = bits;
      value = half.decode(bits);
    } else this.values[index] = value;
    if (token.overflows(value)) return `is ${token.shown()}, which would overflow`;
    return this.exact && !spells(token, value) ? `is ${token.shown()}, which would be rounded` : undefined;
  }
}

const WORD = 2 ** 32;

/** Works on a value's size as two 32-bit words, which keeps 64 bits exact without a bigint. */
export class IntegerReader implements ElementReader {
  readonly runs: RunReader;
  readonly token = new NumberToken();
  private readonly values: NumberArray;
  private readonly wide: boolean;
  private readonly signed: boolean;
  /** The first size that is too large for a positive value. */
  private readonly bound: number;

  constructor(
    private readonly dtype: IntegerDType,
    data: Uint8Array,
  ) {
    this.runs = new RunReader(dtype, data);
    this.wide = WIDTH[dtype] === 8;
    this.signed = dtype.startsWith("int");
    this.bound = 2 ** (WIDTH[dtype] * 8 - (this.signed ? 1 : 0));
    this.values = viewAs(ARRAY_CLASS[this.wide ? "uint32" : dtype], data) as NumberArray;
  }

  read(scanner: Scanner, kind: JsonKind, index: number): string | undefined {
    if (kind !== "number") return `is ${KIND_PHRASE[kind]}`;
    const token = this.token.scan(scanner);
    const { head, tailDigits, exponent } = token;
    if (token.integer && tailDigits <= 5) {
      const scale = powerOfTen(tailDigits);
      const headHigh = Math.floor(head / WORD);
      const low = (head - headHigh * WORD) * scale + token.tail;
      return this.store(index, headHigh * scale + Math.floor(low / WORD), low >>> 0);
    }
    if (
      tailDigits === 0 &&
      exponent < 0 &&
      exponent >= -MAX_EXACT_POWER &&
      head % powerOfTen(-exponent) === 0
    ) {
      const size = head / powerOfTen(-exponent);
      return this.store(index, Math.floor(size / WORD), size >>> 0);
    }
    const size = wholeSize(token);
    if (size === undefined) return `is ${token.shown()}, which is not a whole number`;
    return this.store(index, Number(size >> 32n), Number(size & 0xffffffffn));
  }

  private store(index: number, high: number, low: number): string | undefined {
    const negative = this.token.sign < 0;
    // The subtraction is exact and comes first, so the sum has the right sign even where it is rounded.
    const excess = high * WORD - (negative && !this.signed ? 0 : this.bound) + low;
    if (negative ? excess > 0 : excess >= 0)
      return `is ${this.token.shown()}, which is outside ${INTEGER_RANGE[this.dtype].join(" to ")}`;
    this.values[this.wide ? 2 * index : index] = negative ? -low : low;
    if (this.wide) this.values[2 * index + 1] = negative ? -high - (low === 0 ? 0 : 1) : high;
    return undefined;
  }
}

export class StringReader implements ElementReader {
  readonly data: Uint8Array[] = [];
  sizeBytes = 0;
  readonly runs: Runs = {
    read: (scanner, _index, rowLeft) => this.readRun(scanner, rowLeft),
    forgetWindow(): void {},
  };

  constructor(private readonly options: ReadOptions) {}

  read(scanner: Scanner, kind: JsonKind): string | undefined {
    scanner.countItem();
    if (kind === "string") return this.store(readString(scanner, this.options.rawBytes));
    if (kind !== "object" || !this.options.base64) return `is ${KIND_PHRASE[kind]}`;
    const text = readBase64Object(scanner);
    if (text === undefined) return 'is an object other than {"b64": "..."}';
    const bytes = decodeBase64(text);
    return bytes ? this.store(bytes) : "is not valid base64";
  }

  /** It stays within its list, of which `rowLeft` are left if that is known. */
  private readRun(scanner: Scanner, rowLeft: number): number {
    const most = rowLeft < 0 ? STRINGS_AT_ONCE : Math.min(rowLeft, STRINGS_AT_ONCE);
    const view = viewMaker(scanner.bytes);
    let count = 0;
    for (; count < most; count++) {
      const start = scanner.takeNextString();
      if (start < 0) break;
      this.store(view(start, scanner.at - 1));
    }
    scanner.countItem(count);
    return count;
  }

  private store(bytes: Uint8Array): undefined {
    this.data.push(bytes);
    this.sizeBytes += bytes.length;
  }
}
