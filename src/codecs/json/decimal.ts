// Exact questions about a number's text, for the cases that a double cannot settle.
import type { NumberToken } from "./number-token.js";
import { MAX_POWER, powerOfTen } from "./powers-of-ten.js";

/** No double has more significant digits than this. */
const MAX_DOUBLE_DIGITS = 767;
const MAX_INTEGER_DIGITS = 20;

/** The size of a finite token as `digits * 10^exponent`, with no zero at either end of the digits. */
function decimalOf(token: NumberToken): { digits: string; exponent: number } {
  const all = token.text().replace(/[eE].*|[-.]/g, "");
  let end = all.length;
  while (all[end - 1] === "0") end--;
  return { digits: all.slice(0, end).replace(/^0+/, ""), exponent: token.exponent + all.length - end };
}

/** The size of a token that is a whole number. Any size past 64 bits comes out as 2^64. */
export function wholeSize(token: NumberToken): bigint | undefined {
  if (!Number.isFinite(token.head)) return undefined;
  if (token.head === 0) return 0n;
  const { digits, exponent } = decimalOf(token);
  if (exponent < 0) return undefined;
  return digits.length + exponent > MAX_INTEGER_DIGITS ? 2n ** 64n : BigInt(digits) * 10n ** BigInt(exponent);
}

/**
 * Whether the token is `value` printed to however many digits the token has. A printer is off by at most half a
 * unit of its last digit, or two thirds for the shortest form of a power of two, so the bound is seven tenths.
 */
export function spells(token: NumberToken, value: number): boolean {
  let { head, exponent } = token;
  if (head === 0 || !Number.isFinite(head)) return true;
  if (value === 0) return false;
  if (head < 1e12 && Math.abs(exponent) < MAX_POWER - 12) {
    for (; head % 10 === 0; head /= 10) exponent++;
    return Math.abs(Math.abs(value) / powerOfTen(exponent) - head) <= 0.7;
  }
  const decimal = decimalOf(token);
  if (decimal.digits.length > MAX_DOUBLE_DIGITS) return false;
  let whole = Math.abs(value);
  let shift = 0n;
  for (; !Number.isInteger(whole); whole *= 2 ** 32) shift += 32n;
  const scale = 10n ** BigInt(Math.abs(decimal.exponent));
  const unit = (decimal.exponent > 0 ? scale : 1n) << shift;
  const gap = BigInt(decimal.digits) * unit - BigInt(whole) * (decimal.exponent > 0 ? 1n : scale);
  return (gap < 0n ? -gap : gap) * 10n <= unit * 7n;
}
