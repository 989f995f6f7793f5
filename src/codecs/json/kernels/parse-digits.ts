// From the digits of a token, which start at `first` and have been checked, to its size.
import { MAX_EXACT_POWER, MAX_POWER, power, productError, wholePower } from "./powers";

/** A token is looked at through this many bytes. */
export const TOKEN_BYTES = 32;
/** Stands for any size of more than 19 digits. */
export const TOO_LONG = u64.MAX_VALUE;

/** By the number of digits before the point: the lanes that are left without it. */
const WITHOUT_POINT = memory.data(TOKEN_BYTES * 16, 16);
/** By the number of digits: a mask for their values. */
const DIGIT_BITS = memory.data(TOKEN_BYTES * 16, 16);
for (let count = 0; count < TOKEN_BYTES; count++) {
  for (let lane = 0; lane < 16; lane++) {
    store<u8>(WITHOUT_POINT + count * 16 + lane, lane < count ? lane : lane + 1);
    store<u8>(DIGIT_BITS + count * 16 + lane, lane < count ? 0x0f : 0);
  }
}

/** From 1 to 8 digits. Each multiplication joins neighbours: into pairs, fours and all eight. */
function shortValue(at: usize, count: i32): u64 {
  const digits = (load<u64>(at) << u64(64 - 8 * count)) & 0x0f0f0f0f_0f0f0f0f;
  const pairs = ((digits * ((10 << 8) + 1)) >> 8) & 0x00ff00ff_00ff00ff;
  const fours = ((pairs * ((100 << 16) + 1)) >> 16) & 0x0000ffff_0000ffff;
  return (fours * ((u64(10000) << 32) + 1)) >> 32;
}

function appendDigits(size: u64, at: usize, count: i32): u64 {
  for (; count > 0; count -= 8, at += 8) {
    const step = min(count, 8);
    if (size >= wholePower(19 - step)) return TOO_LONG;
    size = size * wholePower(step) + shortValue(at, step);
  }
  return size;
}

export function wholeSize(first: usize, count: i32): u64 {
  return count <= 8 ? shortValue(first, count) : appendDigits(0, first, count);
}

/** Equal to `Math.fround(Number(text))`, or not finite. It brackets the number by its first 15 digits. */
export function float32Size(first: usize, wholeDigits: i32, fractionDigits: i32, exponent: i32): f32 {
  const count = wholeDigits + fractionDigits;
  const scale = exponent + wholeDigits - 16;
  if (u32(scale + MAX_POWER) > u32(2 * MAX_POWER)) return f32.NaN;
  const digits = v128.and(
    i8x16.swizzle(v128.load(first), v128.load(wholeDigits << 4, WITHOUT_POINT)),
    v128.load(count << 4, DIGIT_BITS),
  );
  const pairs = i16x8.shr_u(i16x8.mul(digits, i16x8.splat((10 << 8) + 1)), 8);
  const fours = i32x4.dot_i16x8_s(pairs, i32x4.splat((1 << 16) + 100));
  const eights = i32x4.dot_i16x8_s(i16x8.narrow_i32x4_u(fours, fours), i32x4.splat((1 << 16) + 10000));
  const halves = i64x2.extract_lane(eights, 0);
  const head = i64(u32(halves)) * 100_000_000 + (halves >> 32);
  // The margins are far more than the four roundings on each side can take away.
  const below = f32(f64(head) * (power(scale) * (1 - 1e-14)));
  const above = f32(f64(head + i64(count > 15) * 10) * (power(scale) * (1 + 1e-14)));
  return below === above ? below : f32.NaN;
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
