import { MAX_POWER, power } from "./powers";

const MAX_DIGITS = 32;
/** Sixteen digits times a higher power of ten might overflow. */
const MAX_SCALE = 22;

/** By the number of digits before the point: the lanes that are left without it. */
const WITHOUT_POINT = memory.data(MAX_DIGITS * 16, 16);
/** By the number of digits: a mask for their values, and the least and the most that the unread ones add. */
const DIGIT_BITS = memory.data(MAX_DIGITS * 16, 16);
const UNREAD = memory.data(MAX_DIGITS * 16, 16);
for (let count = 0; count < MAX_DIGITS; count++) {
  store<f64>(UNREAD + count * 16 + 8, count > 15 ? 10 : 0);
  for (let lane = 0; lane < 16; lane++) {
    store<u8>(WITHOUT_POINT + count * 16 + lane, lane < count ? lane : lane + 1);
    store<u8>(DIGIT_BITS + count * 16 + lane, lane < count ? 0x0f : 0);
  }
}

/** Just under and just over each power of ten. The margin is far more than five roundings can take away. */
const BRACKETS = memory.data((MAX_POWER + MAX_SCALE + 1) * 16, 16);
for (let i = 0; i <= MAX_POWER + MAX_SCALE; i++) {
  store<f64>(BRACKETS + i * 16, power(i - MAX_POWER) * (1 - 1e-14));
  store<f64>(BRACKETS + i * 16 + 8, power(i - MAX_POWER) * (1 + 1e-14));
}

/** The factors that join neighbouring digits, pairs and fours. Node 20 builds a vector literal anew at each use. */
const JOIN = memory.data(3 * 16, 16);
v128.store(JOIN, i16x8.splat((10 << 8) + 1));
v128.store(JOIN + 16, i32x4.splat((1 << 16) + 100));
v128.store(JOIN + 32, i32x4.splat((1 << 16) + 10000));

/**
 * The bits of `Math.fround(Number(text))`, or -1. The first 15 digits give a double on each side of the number, and
 * only near a midpoint do those two round differently. `count` is of all the digits, which start at `first`.
 */
export function float32Bits(first: usize, wholeDigits: i32, count: i32, exponent: i32): i32 {
  const bracket = exponent + wholeDigits - 16 + MAX_POWER;
  if (u32(bracket) > u32(MAX_POWER + MAX_SCALE)) return -1;
  const digits = v128.and(
    i8x16.swizzle(v128.load(first), v128.load(wholeDigits << 4, WITHOUT_POINT)),
    v128.load(count << 4, DIGIT_BITS),
  );
  const pairs = i16x8.shr_u(i16x8.mul(digits, v128.load(JOIN)), 8);
  const fours = i32x4.dot_i16x8_s(pairs, v128.load(JOIN + 16));
  const eights = i32x4.dot_i16x8_s(i16x8.narrow_i32x4_u(fours, fours), v128.load(JOIN + 32));
  const halves = i64x2.extract_lane(eights, 0);
  const head = f64x2.splat(f64(i64(u32(halves)) * 100_000_000 + (halves >> 32)));
  const sides = f32x4.demote_f64x2_zero(
    f64x2.mul(f64x2.add(head, v128.load(count << 4, UNREAD)), v128.load(bracket << 4, BRACKETS)),
  );
  const below = i32x4.extract_lane(sides, 0);
  if (below !== i32x4.extract_lane(sides, 1)) return -1;
  return below;
}
