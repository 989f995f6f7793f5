import { DOT, LETTER_E, MINUS, PLUS, ZERO } from "../ascii";
import { printDouble } from "./host";
import { decimalExponent, powerOfTwo, twoPowers } from "./powers";
import { EIGHT_DIGITS, printShort, printSign, spreadDigits } from "./print-integer";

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

/**
 * The nearest decimal on the coarsest grid that has one strictly between the midpoints to the value's neighbours.
 * The margin covers the rounding here and that of a reader that goes through a double.
 */
export function printFloat32(at: usize, bits: u32): usize {
  const biased = i32(bits >> 23) & 0xff;
  if (biased === 0xff) return printDouble(at, reinterpret<f32>(bits));
  at = printSign(at, bits >> 31 !== 0);
  if (bits << 1 === 0) {
    store<u32>(at, ZERO | (DOT << 8) | (ZERO << 16));
    return at + 3;
  }
  // The neighbours are 2^spacing away, but below a power of two half as far.
  const spacing = max(biased, 1) - 150;
  const size = f64x2.promote_low_f32x4(i32x4.splat(bits & 0x7fffffff));
  const reachUp = f64x2.splat(powerOfTwo(spacing) * 0.499999);
  const reachDown = f64x2.splat(powerOfTwo(spacing - i32(bits << 9 === 0)) * 0.499999);
  let exponent = decimalExponent(spacing) + 1;
  let digits = 0;
  do digits = nearestWithin(size, reachUp, reachDown, --exponent);
  while (digits === 0);
  return printDecimal(at, digits, exponent);
}

/**
 * The nearest multiple of 10^(exponent + 1) that is within reach, or else of 10^exponent, in the smaller unit; or 0.
 * Which of the two it will be cannot be predicted, so each has a lane.
 */
function nearestWithin(size: v128, reachUp: v128, reachDown: v128, exponent: i32): i32 {
  const scale = twoPowers(-exponent - 1);
  const scaled = f64x2.mul(size, scale);
  const digits = f64x2.floor(f64x2.add(scaled, f64x2.splat(0.5)));
  const fits = v128.and(
    f64x2.lt(f64x2.sub(digits, scaled), f64x2.mul(reachUp, scale)),
    f64x2.lt(f64x2.sub(scaled, digits), f64x2.mul(reachDown, scale)),
  );
  // Added to 2^52, a whole number is the low bits of the sum.
  const both = v128.and(f64x2.add(digits, f64x2.splat(4503599627370496.0)), fits);
  const coarse = i32x4.extract_lane(both, 0);
  return select(coarse * 10, i32x4.extract_lane(both, 2), coarse);
}

/** `digits * 10^exponent`, for one to nine digits. One shuffle places them, the point and any zeros around them. */
function printDecimal(at: usize, digits: u32, exponent: i32): usize {
  const top = digits / u32(EIGHT_DIGITS);
  const rest = spreadDigits(digits - top * u32(EIGHT_DIGITS));
  const firstEight = u64(top) | (rest << 8);
  const leadingZeros = i32(ctz(firstEight)) >> 3;
  const trailingZeros = i32(clz(rest)) >> 3;
  const nine = i64x2.replace_lane(i64x2.splat(firstEight), 1, rest >> 56);
  const point = 9 - leadingZeros + exponent;
  if (point < -5 || point > MAX_WHOLE_DIGITS) {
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
