// Each printer writes at `at`, may spoil some bytes after its text, and returns the address after the text.
import { MINUS } from "../ascii";

const ZEROS: u64 = 0x30303030_30303030;
export const EIGHT_DIGITS: u64 = 100_000_000;

/** The eight digits of a size below 10^8, one in each byte and the first in the lowest. Each step halves every lane. */
export function spreadDigits(size: u64): u64 {
  const upper = (size * 109_951_163) >> 40;
  const fours = upper | ((size - upper * 10000) << 32);
  const hundreds = ((fours * 10486) >> 20) & 0x0000007f_0000007f;
  const pairs = hundreds | ((fours - hundreds * 100) << 16);
  const tens = ((pairs * 103) >> 10) & 0x000f000f_000f000f;
  return tens | ((pairs - tens * 10) << 8);
}

export function printShort(at: usize, size: u64): usize {
  const digits = spreadDigits(size);
  const zeroBits = ctz(digits | (u64(1) << 56)) & 56;
  store<u64>(at, (digits | ZEROS) >> zeroBits);
  return at + 8 - usize(zeroBits >> 3);
}

/** Padded with zeros. */
export function printEight(at: usize, size: u64): usize {
  store<u64>(at, spreadDigits(size) | ZEROS);
  return at + 8;
}

export function printSize(at: usize, size: u64): usize {
  if (size < EIGHT_DIGITS) return printShort(at, size);
  const upper = size / EIGHT_DIGITS;
  if (upper < EIGHT_DIGITS) at = printShort(at, upper);
  else at = printEight(printShort(at, upper / EIGHT_DIGITS), upper % EIGHT_DIGITS);
  return printEight(at, size % EIGHT_DIGITS);
}

/** A positive number overwrites the sign, which saves a branch that cannot be predicted. */
export function printSign(at: usize, negative: bool): usize {
  store<u8>(at, MINUS);
  return at + usize(negative);
}
