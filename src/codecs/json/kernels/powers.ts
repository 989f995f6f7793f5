import { powerOfTen } from "./host";

export const MAX_POWER = 64;
/** The highest power of ten that a double holds exactly. */
export const MAX_EXACT_POWER = 22;

const POWERS = memory.data((2 * MAX_POWER + 1) * 8, 8);
for (let i = 0; i <= 2 * MAX_POWER; i++) store<f64>(POWERS + i * 8, powerOfTen(i - MAX_POWER));

const WHOLE_POWERS = memory.data(20 * 8, 8);
for (let i = 0; i < 20; i++) store<u64>(WHOLE_POWERS + i * 8, u64(powerOfTen(i)));

/** For an exponent within MAX_POWER of zero. */
export function power(exponent: i32): f64 {
  return load<f64>((exponent + MAX_POWER) << 3, POWERS);
}

/** That power and the next. */
export function twoPowers(exponent: i32): v128 {
  return v128.load((exponent + MAX_POWER) << 3, POWERS);
}

/** For an exponent from 0 to 19. */
export function wholePower(exponent: i32): u64 {
  return load<u64>(exponent << 3, WHOLE_POWERS);
}

export function powerOfTwo(exponent: i32): f64 {
  return reinterpret<f64>(u64(exponent + 1023) << 52);
}

/** The exponent of the highest power of ten that is at most 2^exponent. 1233 / 4096 is just under log10(2). */
export function decimalExponent(exponent: i32): i32 {
  return (exponent * 1233) >> 12;
}

/** What rounding takes from `a * b`, exactly (Dekker, 1971). */
export function productError(a: f64, b: f64): f64 {
  const aHigh = upperHalf(a);
  const bHigh = upperHalf(b);
  return aHigh * bHigh - a * b + aHigh * (b - bHigh) + (a - aHigh) * bHigh + (a - aHigh) * (b - bHigh);
}

function upperHalf(value: f64): f64 {
  const spread = value * f64((1 << 27) + 1);
  return spread - (spread - value);
}
