// From the digits of a token, which start at `first` and have been checked, to its size.
import { MAX_EXACT_POWER, power, productError, wholePower } from "./powers";

/** Stands for any size of more than 19 digits. */
const TOO_LONG = u64.MAX_VALUE;

const LEAST_SIZES = memory.data(20 * 8, 8);
for (let count = 2; count < 20; count++) store<u64>(LEAST_SIZES + count * 8, wholePower(count - 1));

/** A size of `count` digits that is less than this has a leading zero. */
export function leastSize(count: i32): u64 {
  return load<u64>(count << 3, LEAST_SIZES);
}

/** From 1 to 8 digits. Each multiplication joins neighbours: into pairs, fours and all eight. */
export function shortSize(at: usize, count: i32): u64 {
  const digits = (load<u64>(at) << u32(-8 * count)) & 0x0f0f0f0f_0f0f0f0f;
  const pairs = ((digits * ((10 << 8) + 1)) >> 8) & 0x00ff00ff_00ff00ff;
  const fours = ((pairs * ((100 << 16) + 1)) >> 16) & 0x0000ffff_0000ffff;
  return (fours * ((u64(10000) << 32) + 1)) >> 32;
}

function appendDigits(size: u64, at: usize, count: i32): u64 {
  for (; count > 0; count -= 8, at += 8) {
    const step = min(count, 8);
    if (size >= wholePower(19 - step)) return TOO_LONG;
    size = size * wholePower(step) + shortSize(at, step);
  }
  return size;
}

export function wholeSize(first: usize, count: i32): u64 {
  return count <= 8 ? shortSize(first, count) : appendDigits(0, first, count);
}

/** Equal to `Number(text)`, or NaN. It divides in twice a double's precision, and gives up near a midpoint. */
export function float64Size(first: usize, wholeDigits: i32, fractionDigits: i32, exponent: i32): f64 {
  const whole = wholeSize(first, wholeDigits);
  const digits = appendDigits(whole, first + wholeDigits + 1, fractionDigits);
  const places = fractionDigits - exponent;
  if (digits >= u64(1) << 62 || u32(places) > u32(MAX_EXACT_POWER)) return f64.NaN;
  const divisor = power(places);
  const high = f64(i64(digits));
  const quotient = high / divisor;
  const remainder =
    high - quotient * divisor - productError(quotient, divisor) + f64(i64(digits) - i64(high));
  const correction = remainder * power(-places);
  const size = quotient + correction * (1 - 1e-9);
  return size === quotient + correction * (1 + 1e-9) ? size : f64.NaN;
}
