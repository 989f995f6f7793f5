// Each function writes at `at`, needs MAX_NUMBER_BYTES of room, and returns the offset after the number.
import { DOT, LETTER_E, MINUS, PLUS, ZERO } from "./ascii.js";
import { powerOfTen } from "./powers-of-ten.js";

export const MAX_NUMBER_BYTES = 32;

const WORD = 2 ** 32;

export function writeAscii(out: Uint8Array, at: number, text: string): number {
  for (let i = 0; i < text.length; i++) out[at + i] = text.charCodeAt(i);
  return at + text.length;
}

function digitCount(size: number): number {
  // 1233 / 4096 is just under log10(2).
  const estimate = ((32 - Math.clz32(size)) * 1233) >> 12;
  return size >= powerOfTen(estimate) || size === 0 ? estimate + 1 : estimate;
}

/** The last `count` digits of a size below 2^31, padded with zeros. */
function writeDigits(out: Uint8Array, at: number, size: number, count: number): number {
  let rest = size | 0;
  for (let i = at + count - 1; i >= at; i--) {
    const next = (rest / 10) | 0;
    out[i] = ZERO + rest - next * 10;
    rest = next;
  }
  return at + count;
}

/** For a safe integer. */
export function writeInteger(out: Uint8Array, at: number, value: number): number {
  if (value < 0) out[at++] = MINUS;
  const size = Math.abs(value);
  if (size < 1e9) return writeDigits(out, at, size, digitCount(size));
  const low = size % 1e9;
  return writeDigits(out, writeInteger(out, at, (size - low) / 1e9), low, 9);
}

/** `high * 2^32 + low`, where only `high` has a sign. */
export function writeInteger64(out: Uint8Array, at: number, high: number, low: number): number {
  if (Math.abs(high) < 2 ** 20) return writeInteger(out, at, high * WORD + low);
  if (high < 0) {
    out[at] = MINUS;
    return writeInteger64(out, at + 1, -high - (low === 0 ? 0 : 1), -low >>> 0);
  }
  // One step of long division by a million leaves parts that a double holds exactly.
  const rest = (high % 1e6) * WORD + low;
  const last = rest % 1e6;
  return writeDigits(
    out,
    writeInteger(out, at, Math.floor(high / 1e6) * WORD + (rest - last) / 1e6),
    last,
    6,
  );
}

/** The shortest text that reads back as the same double, always with a point or an exponent. */
export function writeFloat64(out: Uint8Array, at: number, value: number): number {
  if (Object.is(value, -0)) return writeAscii(out, at, "-0.0");
  const end = Number.isSafeInteger(value) ? writeInteger(out, at, value) : writeAscii(out, at, String(value));
  return Number.isInteger(value) && Math.abs(value) < 1e21 ? writeAscii(out, end, ".0") : end;
}

const single = new Float32Array(1);
const singleBits = new Int32Array(single.buffer);
/** By biased exponent: the distance between neighbours, and the first power of ten above that. */
const SPACING = Float64Array.from({ length: 255 }, (_, biased) => 2 ** (Math.max(biased, 1) - 150));
const COARSE_EXPONENT = Int8Array.from(SPACING, (spacing) => Math.floor(Math.log10(spacing)) + 1);

/**
 * The nearest decimal on the coarsest grid that has one strictly between the midpoints to the value's neighbours.
 * The margin covers the rounding here and that of a reader that goes through a double.
 */
export function writeFloat32(out: Uint8Array, at: number, value: number): number {
  single[0] = value;
  const bits = singleBits[0] as number;
  const biased = (bits >> 23) & 0xff;
  if (biased === 0xff || value === 0) return writeFloat64(out, at, value);
  // A positive number overwrites the sign, which saves a branch that cannot be predicted.
  out[at] = MINUS;
  at += bits >>> 31;
  const size = Math.abs(value);
  const reachUp = (SPACING[biased] as number) * 0.499999;
  // Below a power of two the neighbour is half as far.
  const reachDown = (bits & 0x7fffff) === 0 ? reachUp / 2 : reachUp;
  for (let exponent = COARSE_EXPONENT[biased] as number; ; exponent--) {
    const scale = powerOfTen(-exponent);
    const scaled = size * scale;
    const digits = Math.floor(scaled + 0.5);
    if (digits - scaled < reachUp * scale && scaled - digits < reachDown * scale)
      return writeDecimal(out, at, digits | 0, exponent);
  }
}

/** `digits * 10^exponent`, for digits above zero. */
function writeDecimal(out: Uint8Array, at: number, digits: number, exponent: number): number {
  for (; digits % 10 === 0; digits = (digits / 10) | 0) exponent++;
  const count = digitCount(digits);
  const point = count + exponent;
  if (point < -5 || point > 16) {
    const end = count === 1 ? writeDigits(out, at, digits, 1) : writePointed(out, at, digits, count, 1);
    out[end] = LETTER_E;
    out[end + 1] = point > 0 ? PLUS : MINUS;
    return writeInteger(out, end + 2, Math.abs(point - 1));
  }
  if (exponent >= 0)
    return writeAscii(out, writeDigits(out, writeDigits(out, at, digits, count), 0, exponent), ".0");
  const wholeDigits = Math.max(point, 1);
  return writePointed(out, at, digits, wholeDigits - exponent, wholeDigits);
}

function writePointed(
  out: Uint8Array,
  at: number,
  digits: number,
  count: number,
  wholeDigits: number,
): number {
  const end = writeDigits(out, at + 1, digits, count);
  for (let i = at; i < at + wholeDigits; i++) out[i] = out[i + 1] as number;
  out[at + wholeDigits] = DOT;
  return end;
}
