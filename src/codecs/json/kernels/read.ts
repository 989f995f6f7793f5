// A run starts just after a number, and takes separators and numbers from TEXT into VALUES. It stops after the last
// number that it is sure of and reports nothing: the caller reads on from there, and words any error.
import { CLOSE_LIST, COMMA, DOT, LETTER_E, MINUS, OPEN_LIST, PLUS, SPACE, ZERO } from "../ascii";
import { float32Size, float64Size, TOKEN_BYTES, TOO_LONG, wholeSize } from "./parse-digits";
import { TEXT, VALUES } from "./windows";

let stop: usize = 0;

/** The address after the last number of the last run. */
export function stoppedAt(): usize {
  return stop;
}

function byteAt(at: usize): i32 {
  return load<u8>(at);
}

function skipSpace(at: usize): usize {
  for (let byte = byteAt(at); byte <= SPACE; byte = byteAt(++at))
    if (byte !== SPACE && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) break;
  return at;
}

/** One bit for each of 16 bytes. The sum moves the ten digits to the bottom of the signed range. */
function nonDigits(at: usize): i32 {
  const moved = i8x16.add(v128.load(at), i8x16.splat(i8(0x80 - ZERO)));
  return i8x16.bitmask(i8x16.gt_s(moved, i8x16.splat(-128 + 9)));
}

/**
 * Gives the number of values. `],[` must come after `rowLeft` more of them, and then after each `rowLength`.
 * `most` and `mostNegative` bound the size of an integer, which is stored in `width` bytes.
 */
function readRun<T>(
  from: usize,
  end: usize,
  rowLeft: i32,
  rowLength: i32,
  width: usize,
  most: u64,
  mostNegative: u64,
): usize {
  store<u8>(end, 0);
  let out = VALUES;
  for (; ; out += width, rowLeft--) {
    let at = from;
    if (rowLeft === 0) {
      at = skipSpace(at);
      if (byteAt(at++) !== CLOSE_LIST) break;
    }
    if (byteAt(at) !== COMMA) {
      at = skipSpace(at);
      if (byteAt(at) !== COMMA) break;
    }
    if (byteAt(++at) === SPACE) at++;
    if (byteAt(at) <= SPACE) at = skipSpace(at);
    if (rowLeft === 0) {
      if (byteAt(at) !== OPEN_LIST) break;
      at = skipSpace(at + 1);
      rowLeft = rowLength;
    }

    // Arithmetic instead of a branch, because the signs of real data cannot be predicted.
    const minus = i32(byteAt(at) === MINUS);
    const marks = (nonDigits(at) | (nonDigits(at + 16) << 16)) ^ minus;
    const first = at + minus;
    const point = ctz(marks);
    const wholeDigits = point - minus;
    if (wholeDigits !== 1 && (wholeDigits === 0 || byteAt(first) === ZERO)) break;
    let length = point;
    let fractionDigits = 0;
    if (byteAt(at + point) === DOT) {
      length = ctz(marks & (marks - 1));
      fractionDigits = length - point - 1;
      if (fractionDigits <= 0) break;
    }
    if (length === TOKEN_BYTES) break;
    at += length;
    let exponent = 0;
    if ((byteAt(at) | 0x20) === LETTER_E) {
      const sign = byteAt(++at);
      if (sign === MINUS || sign === PLUS) at++;
      const count = ctz(nonDigits(at));
      if (count === 0 || count > 3) break;
      exponent = i32(wholeSize(at, count)) * (sign === MINUS ? -1 : 1);
      at += count;
    }
    // The window may have cut the number.
    if (at >= end) break;

    if (isInteger<T>()) {
      if (exponent !== 0) break;
      if (fractionDigits > 0 && wholeSize(first + wholeDigits + 1, fractionDigits) !== 0) break;
      const size = wholeSize(first, wholeDigits);
      if (size === TOO_LONG || size > select(mostNegative, most, minus)) break;
      // The next value overwrites what is past `width`.
      store<u64>(out, (size ^ -u64(minus)) + minus);
    } else if (sizeof<T>() === 4) {
      const size = float32Size(first, wholeDigits, fractionDigits, exponent);
      if (!(size <= f32.MAX_VALUE)) break;
      store<u32>(out, reinterpret<u32>(size) | (minus << 31));
    } else {
      const size = float64Size(first, wholeDigits, fractionDigits, exponent);
      if (!(size <= f64.MAX_VALUE)) break;
      store<u64>(out, reinterpret<u64>(size) | (u64(minus) << 63));
    }
    from = at;
  }
  stop = from;
  return (out - VALUES) / width;
}

export function readFloat32(from: usize, end: usize, rowLeft: i32, rowLength: i32): usize {
  return readRun<f32>(from, end, rowLeft, rowLength, 4, 0, 0);
}

export function readFloat64(from: usize, end: usize, rowLeft: i32, rowLength: i32): usize {
  return readRun<f64>(from, end, rowLeft, rowLength, 8, 0, 0);
}

export function readIntegers(
  from: usize,
  end: usize,
  rowLeft: i32,
  rowLength: i32,
  width: usize,
  signed: bool,
): usize {
  const most = u64.MAX_VALUE >> u64(64 - 8 * i32(width) + i32(signed));
  return readRun<u64>(from, end, rowLeft, rowLength, width, most, signed ? most + 1 : 0);
}

export function countCommas(end: usize): i32 {
  v128.store(end, i8x16.splat(0));
  let count = 0;
  for (let at = TEXT; at < end; at += 16)
    count += popcnt(i8x16.bitmask(i8x16.eq(v128.load(at), i8x16.splat(i8(COMMA)))));
  return count;
}
