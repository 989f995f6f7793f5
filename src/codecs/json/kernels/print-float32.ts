import { DOT, LETTER_E, MINUS, PLUS, ZERO } from "../ascii";
import { gridExponent, gridsOf, nearestDigits } from "./float32-digits";
import { printDouble } from "./host";
import { printShort, printSign, spreadDigits } from "./print-integer";

const MAX_WHOLE_DIGITS = 16;

/** By the number of digits before the point: which digit each lane shows, and the character to add to it. */
const LANES = memory.data((MAX_WHOLE_DIGITS + 1) * 16, 16);
const CHARACTERS = memory.data((MAX_WHOLE_DIGITS + 1) * 16, 16);
for (let whole = 1; whole <= MAX_WHOLE_DIGITS; whole++) {
  for (let lane = 0; lane < 16; lane++) {
    store<u8>(LANES + whole * 16 + lane, lane === whole ? 64 : lane - i32(lane > whole));
    store<u8>(CHARACTERS + whole * 16 + lane, lane === whole ? DOT : ZERO);
  }
}

/** By number below 1000: its three digits, one in each byte. */
const TRIPLES = memory.data(1000 * 4, 4);
for (let i = 0; i < 1000; i++) store<u32>(TRIPLES + i * 4, u32(spreadDigits(i) >> 40));

export function printFloat32(at: usize, bits: u32): usize {
  const size = bits & 0x7fffffff;
  const grids = gridsOf(size);
  const digits = nearestDigits(size, grids);
  if (digits !== 0) return printDecimal(printSign(at, i32(bits) < 0), digits, gridExponent(grids));
  if (size !== 0) return printDouble(at, reinterpret<f32>(bits));
  at = printSign(at, i32(bits) < 0);
  store<u32>(at, ZERO | (DOT << 8) | (ZERO << 16));
  return at + 3;
}

function triple(size: u32): u64 {
  return load<u32>(size << 2, TRIPLES);
}

/** `digits * 10^exponent`, for one to nine digits. One shuffle places them, the point and any zeros around them. */
function printDecimal(at: usize, digits: u32, exponent: i32): usize {
  // Exact quotients for nine digits, in fewer steps than the compiler's.
  const millions = u32((u64(digits) * 1_125_899_907) >> 50);
  const thousands = u32((u64(digits) * 1_099_511_628) >> 40);
  const last = triple(digits - thousands * 1000);
  const firstEight = triple(millions) | (triple(thousands - millions * 1000) << 24) | (last << 48);
  const leadingZeros = i32(ctz(firstEight)) >> 3;
  const trailingZeros = i32(clz((firstEight >> 8) | (last << 40))) >> 3;
  const nine = i64x2.replace_lane(i64x2.splat(firstEight), 1, last >> 16);
  const point = 9 - leadingZeros + exponent;
  if (u32(point + 5) > u32(MAX_WHOLE_DIGITS + 5)) {
    const count = 9 - leadingZeros - trailingZeros;
    place(at, nine, leadingZeros, 1);
    at += count + i32(count > 1);
    store<u8>(at, LETTER_E);
    store<u8>(at + 1, point > 0 ? PLUS : MINUS);
    return printShort(at + 2, abs(point - 1));
  }
  const whole = max(point, 1);
  place(at, nine, 9 + exponent - whole, whole);
  if (whole + 2 > 16) store<u16>(at + whole, DOT | (ZERO << 8));
  return at + whole + 1 + max(-exponent - trailingZeros, 1);
}

/** Sixteen characters, from the digit at `first` on. A lane outside the digits shows a zero. */
function place(at: usize, digits: v128, first: i32, whole: i32): void {
  const lanes = i8x16.add(v128.load(whole << 4, LANES), i8x16.splat(i8(first)));
  v128.store(at, v128.or(i8x16.swizzle(digits, lanes), v128.load(whole << 4, CHARACTERS)));
}
