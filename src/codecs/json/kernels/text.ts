// Looking at the text in its window.
import { COMMA, SPACE, ZERO } from "../ascii";
import { TEXT } from "./windows";

/** The sum with the first moves the ten digits to the bottom of the signed range, which ends at the second. */
const DIGIT_SHIFT = memory.data(16, 16);
const LAST_DIGIT = memory.data(16, 16);
v128.store(DIGIT_SHIFT, i8x16.splat(i8(0x80 - ZERO)));
v128.store(LAST_DIGIT, i8x16.splat(-128 + 9));

export function byteAt(at: usize): i32 {
  return load<u8>(at);
}

export function skipSpace(at: usize): usize {
  const spaces = (u64(1) << SPACE) | (1 << 0x0a) | (1 << 0x0d) | (1 << 0x09);
  for (; byteAt(at) <= SPACE; at++) if (((spaces >> byteAt(at)) & 1) === 0) break;
  return at;
}

/** One bit for each of 16 bytes. */
export function nonDigits(at: usize): i32 {
  return i8x16.bitmask(i8x16.gt_s(i8x16.add(v128.load(at), v128.load(DIGIT_SHIFT)), v128.load(LAST_DIGIT)));
}

/** Every scan stops at a zero. One replaces the last comma too, since the window may have cut the number after it. */
export function endText(length: usize): void {
  let at = TEXT + length;
  store<u8>(at, 0);
  while (at > TEXT && byteAt(at) !== COMMA) at--;
  store<u8>(at, 0);
}

export function countCommas(length: usize): i32 {
  v128.store(TEXT + length, i8x16.splat(0));
  let count = 0;
  for (let at = TEXT; at < TEXT + length; at += 16)
    count += popcnt(i8x16.bitmask(i8x16.eq(v128.load(at), i8x16.splat(i8(COMMA)))));
  return count;
}
