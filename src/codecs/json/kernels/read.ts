// A run starts just after a number, and takes separators and numbers from TEXT into VALUES. It stops after the last
// number that it is sure of and reports nothing: the caller reads on from there, and words any error.
import { CLOSE_LIST, COMMA, DOT, LETTER_E, MINUS, OPEN_LIST, PLUS, SPACE, ZERO } from "../ascii";
import { float64Size, leastSize, shortSize, wholeSize } from "./parse-digits";
import { float32Bits } from "./parse-float32";
import { byteAt, nonDigits, skipSpace } from "./text";
import { VALUES } from "./windows";

let stop: usize = 0;

/** The address after the last number of the last run. */
export function stoppedAt(): usize {
  return stop;
}

/** Each taker stores the number at `at` and gives the address after it, or gives 0. */
function takeFloat<T>(at: usize, out: usize): usize {
  // Arithmetic instead of a branch, because the signs of real data cannot be predicted.
  const minus = i32(byteAt(at) === MINUS);
  let marks = nonDigits(at) ^ minus;
  if ((marks & (marks - 1)) === 0) marks |= nonDigits(at + 16) << 16;
  const first = at + minus;
  const point = ctz(marks);
  const wholeDigits = point - minus;
  if (wholeDigits !== 1) {
    if (u32(wholeDigits - 1) >= 24) return 0;
    if (byteAt(first) === ZERO) return 0;
  }
  let count = wholeDigits;
  if (byteAt(at + point) === DOT) {
    const length = ctz(marks & (marks - 1));
    if (length === point + 1) return 0;
    // The digits may go on past the marks.
    if (length === 32) return 0;
    count = length - minus - 1;
    at += length;
  } else at += point;
  let exponent = 0;
  if ((byteAt(at) | 0x20) === LETTER_E) {
    const sign = byteAt(++at);
    if (sign === MINUS || sign === PLUS) at++;
    const exponentDigits = ctz(nonDigits(at));
    if (u32(exponentDigits - 1) >= 3) return 0;
    exponent = i32(shortSize(at, exponentDigits)) * (sign === MINUS ? -1 : 1);
    at += exponentDigits;
  }
  if (sizeof<T>() === 4) {
    const bits = float32Bits(first, wholeDigits, count, exponent);
    if (bits < 0) return 0;
    store<u32>(out, bits | (minus << 31));
  } else {
    const size = float64Size(first, wholeDigits, count - wholeDigits, exponent);
    if (!(size >= 0)) return 0;
    store<u64>(out, reinterpret<u64>(size) | (u64(minus) << 63));
  }
  return at;
}

/** `most` is the type's largest value. */
function takeInteger(at: usize, out: usize, most: u64, signed: bool): usize {
  const minus = i32(byteAt(at) === MINUS) & i32(signed);
  const marks = nonDigits(at) ^ minus;
  let length = ctz(marks);
  let size: u64;
  if (u32(length - minus - 1) < 8) size = shortSize(at + minus, length - minus);
  else {
    length = ctz(marks | (nonDigits(at + 16) << 16));
    if (u32(length - minus - 1) >= 19) return 0;
    size = wholeSize(at + minus, length - minus);
  }
  if (size < leastSize(length - minus)) return 0;
  if (size > most + minus) return 0;
  at += length;
  if (byteAt(at) !== COMMA) {
    if (byteAt(at) === DOT && byteAt(at + 1) === ZERO) at += 2;
    if (byteAt(at) !== COMMA && byteAt(at) !== CLOSE_LIST && byteAt(at) > SPACE) return 0;
  }
  // The next value overwrites what is past this one's width.
  store<u64>(out, (size ^ -u64(minus)) + minus);
  return at;
}

/** Past a comma, or `],[` at the end of a row, and the white space around it. 0 if something else is there. */
function skipSeparator(at: usize, endsRow: bool): usize {
  at = skipSpace(at);
  if (endsRow) {
    if (byteAt(at) !== CLOSE_LIST) return 0;
    at = skipSpace(at + 1);
  }
  if (byteAt(at) !== COMMA) return 0;
  at = skipSpace(at + 1);
  if (!endsRow) return at;
  return byteAt(at) === OPEN_LIST ? skipSpace(at + 1) : 0;
}

/** Gives the number of values. A row ends after `rowLeft` more of them, if that is not negative. */
function readRun<T>(from: usize, rowLeft: i32, rowLength: i32, width: usize, signed: bool): usize {
  const most = u64.MAX_VALUE >> u64(64 - 8 * i32(width) + i32(signed));
  let out = VALUES;
  while (true) {
    let at = skipSeparator(from, rowLeft === 0);
    if (at === 0) break;
    if (rowLeft === 0) rowLeft = rowLength;
    const start = out;
    // This loop knows only the usual separators, which keeps it short.
    while (true) {
      at = isInteger<T>() ? takeInteger(at, out, most, signed) : takeFloat<T>(at, out);
      if (at === 0) break;
      from = at;
      out += width;
      if (--rowLeft === 0) break;
      if (i32(load<u16>(at)) === (COMMA | (SPACE << 8))) at += 2;
      else if (byteAt(at++) !== COMMA) break;
    }
    if (out === start) break;
  }
  stop = from;
  return (out - VALUES) / width;
}

export function readFloat32(from: usize, rowLeft: i32, rowLength: i32): usize {
  return readRun<f32>(from, rowLeft, rowLength, 4, true);
}

export function readFloat64(from: usize, rowLeft: i32, rowLength: i32): usize {
  return readRun<f64>(from, rowLeft, rowLength, 8, true);
}

export function readIntegers(from: usize, rowLeft: i32, rowLength: i32, width: usize, signed: bool): usize {
  return readRun<u64>(from, rowLeft, rowLength, width, signed);
}
