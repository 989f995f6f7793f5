import { DOT, LETTER_E, MINUS, PLUS, ZERO } from "../ascii";
import { printDouble } from "./host";
import { decimalExponent, power, powerOfTwo } from "./powers";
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
  const size = f64(reinterpret<f32>(bits & 0x7fffffff));
  // The neighbours are 2^spacing away, but below a power of two half as far.
  const spacing = max(biased, 1) - 150;
  const reachUp = powerOfTwo(spacing) * 0.499999;
  const reachDown = bits << 9 === 0 ? reachUp * 0.5 : reachUp;
  // Which of two grids will do cannot be predicted, so both are tried.
  let exponent = decimalExponent(spacing);
  const coarse = nearestWithin(size, reachUp, reachDown, exponent + 1);
  const fine = nearestWithin(size, reachUp, reachDown, exponent);
  let digits = coarse * 10 + (fine & -i32(coarse === 0));
  while (digits === 0) digits = nearestWithin(size, reachUp, reachDown, --exponent);
  return printDecimal(at, digits, exponent);
}

/** The nearest multiple of 10^exponent, in that unit, or 0 if it is out of reach. */
function nearestWithin(size: f64, reachUp: f64, reachDown: f64, exponent: i32): i32 {
  const scale = power(-exponent);
  const scaled = size * scale;
  const digits = floor(scaled + 0.5);
  const fits = i32(digits - scaled < reachUp * scale) & i32(scaled - digits < reachDown * scale);
  // Added to 2^52, a whole number is the low bits of the sum.
  return i32(reinterpret<i64>(digits + 4503599627370496.0)) & -fits;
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
