import { DOT, LETTER_E, MINUS, PLUS, ZERO } from "./ascii.js";
import { MAX_EXACT_POWER, MAX_POWER, powerOfTen } from "./powers-of-ten.js";
import type { Scanner } from "./scanner.js";

/** One more digit on anything below this stays under 2^53. */
const HEAD_LIMIT = 9e14;

/**
 * The number scanned last, as `(head * 10^tailDigits + tail) * 10^exponent`. One token is reused for a whole
 * tensor, so that reading a number allocates nothing.
 */
export class NumberToken {
  /** 1 or -1. */
  sign = 1;
  /** The leading digits, exactly; or NaN or Infinity for those words. */
  head = 0;
  /** The digits that did not fit in `head`. Exact up to 15 of them. */
  tail = 0;
  tailDigits = 0;
  exponent = 0;
  /** Written without a fraction or an exponent. */
  integer = false;
  private source: Scanner | undefined;
  private start = 0;

  /** Takes the number at the cursor, which must be past any white space. */
  scan(scanner: Scanner): this {
    const { bytes } = scanner;
    let at = scanner.at;
    this.source = scanner;
    this.start = at;
    // Arithmetic instead of a branch, because the signs of real data cannot be predicted.
    const minus = (((bytes[at] as number) ^ MINUS) - 1) >>> 31;
    this.sign = 1 - 2 * minus;
    const first = at + minus;
    let head = 0;
    let point = -1;
    let digit = 0;
    // A 32-bit sum is much quicker than a double, and its nine digits are enough for most numbers.
    for (at = first; ; at++) {
      digit = (bytes[at] as number) - ZERO;
      if (digit >= 0 && digit <= 9 && head < 1e8) head = (head * 10 + digit) | 0;
      else if (digit === DOT - ZERO && point < 0 && at > first) point = at;
      else break;
    }
    scanner.at = at;
    this.head = head;
    this.tail = 0;
    this.tailDigits = 0;
    if (digit >= 0 && digit <= 9) {
      point = this.scanLong(scanner, point);
      at = scanner.at;
    }
    this.integer = point < 0;
    this.exponent = point < 0 ? 0 : point + 1 - at;
    if (at === first) return this.scanWord(scanner);
    if (at === point + 1) throw scanner.unexpected("a digit");
    if (bytes[first] === ZERO && (point < 0 ? at : point) > first + 1)
      throw scanner.malformed("a number has a leading zero", first);
    return ((bytes[at] as number) | 0x20) === LETTER_E ? this.scanExponent(scanner) : this;
  }

  /** Takes the digits after the first nine. `point`, given and returned, is the offset of the point or -1. */
  private scanLong(scanner: Scanner, point: number): number {
    const { bytes } = scanner;
    let { at } = scanner;
    let { head, tail, tailDigits } = this;
    for (; ; at++) {
      const digit = (bytes[at] as number) - ZERO;
      if (digit >= 0 && digit <= 9) {
        if (head < HEAD_LIMIT) head = head * 10 + digit;
        else {
          tail = tail * 10 + digit;
          tailDigits++;
        }
      } else if (digit === DOT - ZERO && point < 0) point = at;
      else break;
    }
    scanner.at = at;
    this.head = head;
    this.tail = tail;
    this.tailDigits = tailDigits;
    return point;
  }

  private scanWord(scanner: Scanner): this {
    const word = scanner.bytes[scanner.at] === 0x4e && this.sign > 0 ? "NaN" : "Infinity";
    if (scanner.bytes[scanner.at] !== word.charCodeAt(0)) throw scanner.unexpected("a digit");
    scanner.word(word);
    this.head = Number(word);
    this.integer = false;
    return this;
  }

  private scanExponent(scanner: Scanner): this {
    const { bytes } = scanner;
    const sign = bytes[++scanner.at];
    if (sign === MINUS || sign === PLUS) scanner.at++;
    const first = scanner.at;
    let size = 0;
    for (
      let digit = (bytes[first] as number) - ZERO;
      digit >= 0 && digit <= 9;
      digit = (bytes[++scanner.at] as number) - ZERO
    )
      size = size * 10 + digit;
    if (scanner.at === first) throw scanner.unexpected("a digit");
    this.exponent += sign === MINUS ? -size : size;
    this.integer = false;
    return this;
  }

  /** Valid until the scanner moves on. */
  text(): string {
    const { bytes, at } = this.source as Scanner;
    return bytes.toString("latin1", this.start, at);
  }

  /** The text, cut to fit in a message. */
  shown(): string {
    const text = this.text();
    return text.length > 40 ? `${text.slice(0, 40)}...` : text;
  }

  /** Whether the token is finite but became `value`, which is not. */
  overflows(value: number): boolean {
    return !Number.isFinite(value) && Number.isFinite(this.head);
  }

  /** Equal to `Number(text)`. */
  toFloat64(): number {
    const { head, exponent, tailDigits } = this;
    let size = Number.NaN;
    if (tailDigits === 0 && Math.abs(exponent) <= MAX_EXACT_POWER) {
      // Both operands are exact, so the one operation rounds correctly.
      size = exponent < 0 ? head / powerOfTen(-exponent) : head * powerOfTen(exponent);
    } else if (tailDigits <= 15 && exponent <= 0 && exponent >= -MAX_EXACT_POWER) {
      size = longQuotient(head, powerOfTen(tailDigits), this.tail, powerOfTen(-exponent));
    }
    if (Number.isNaN(size)) return Number(this.text());
    return this.sign * size;
  }

  /** Equal to `Math.fround(Number(text))`. */
  toFloat32(): number {
    const exponent = this.exponent + this.tailDigits;
    if (Math.abs(exponent) <= MAX_POWER) {
      // The estimate is within 2e-15 of the truth. Only near a midpoint do the two sides of that differ.
      const estimate = this.head * powerOfTen(exponent);
      const size = Math.fround(estimate * (1 - 1e-14));
      if (size === Math.fround(estimate * (1 + 1e-14))) return this.sign * size;
    }
    return Math.fround(this.toFloat64());
  }
}

/** `(head * scale + tail) / divisor` in twice a double's precision. NaN when that is too near a midpoint to round. */
function longQuotient(head: number, scale: number, tail: number, divisor: number): number {
  const high = head * scale;
  const quotient = high / divisor;
  const remainder =
    high - quotient * divisor - productError(quotient, divisor) + productError(head, scale) + tail;
  const correction = remainder / divisor;
  const result = quotient + correction * (1 - 1e-9);
  return result === quotient + correction * (1 + 1e-9) ? result : Number.NaN;
}

/** What rounding takes from `a * b`, exactly (Dekker, 1971). */
function productError(a: number, b: number): number {
  const aHigh = upperHalf(a);
  const bHigh = upperHalf(b);
  return aHigh * bHigh - a * b + aHigh * (b - bHigh) + (a - aHigh) * bHigh + (a - aHigh) * (b - bHigh);
}

function upperHalf(value: number): number {
  const spread = value * (2 ** 27 + 1);
  return spread - (spread - value);
}
