// A float32 prints as the nearest decimal on the coarsest grid that has one strictly between the midpoints to its
// neighbours. Only two grids are in question. Which it will be cannot be predicted, so each has a lane.
import { decimalExponent, powerOfTwo, twoPowers } from "./powers";

/** An entry holds the scales to both grids, the reach above and below the value on each, and the finer one's exponent. */
const SCALES = 0;
const REACH_UP = 16;
const REACH_DOWN = 32;
const EXPONENT = 48;
const ENTRY_BYTES = 64;

/** Two entries for each biased exponent, the second for the power of two. Those of NaN and Infinity reach nothing. */
const GRIDS = memory.data(512 * ENTRY_BYTES, 16);
for (let bits = 0; bits < 0xff << 23; bits += 1 << 23) {
  // The neighbours are 2^spacing away, but below a power of two half as far, which may take a finer grid.
  const spacing = max(bits >> 23, 1) - 150;
  let exponent = decimalExponent(spacing);
  setGrids(gridsOf(bits + 1), exponent, spacing, spacing);
  do setGrids(gridsOf(bits), exponent--, spacing, spacing - 1);
  while (bits !== 0 && nearestDigits(bits, gridsOf(bits)) === 0);
}

/** The margin covers the rounding here and that of a reader that goes through a double. */
function setGrids(grids: usize, exponent: i32, spacingUp: i32, spacingDown: i32): void {
  const scales = twoPowers(-exponent - 1);
  v128.store(grids, scales, GRIDS + SCALES);
  v128.store(grids, f64x2.mul(f64x2.splat(powerOfTwo(spacingUp) * 0.499999), scales), GRIDS + REACH_UP);
  v128.store(grids, f64x2.mul(f64x2.splat(powerOfTwo(spacingDown) * 0.499999), scales), GRIDS + REACH_DOWN);
  store<i32>(grids, exponent, GRIDS + EXPONENT);
}

/** The offset of the entry for the bits of a size. */
export function gridsOf(bits: u32): usize {
  return ((bits >> 23) * 2 + u32(bits << 9 === 0)) * ENTRY_BYTES;
}

export function gridExponent(grids: usize): i32 {
  return load<i32>(grids, GRIDS + EXPONENT);
}

/** The decimal in units of the finer grid, which takes nine digits at most. It is 0 for zero and what is not finite. */
export function nearestDigits(bits: u32, grids: usize): u32 {
  const scaled = f64x2.mul(f64x2.promote_low_f32x4(i32x4.splat(bits)), v128.load(grids, GRIDS + SCALES));
  const digits = f64x2.floor(f64x2.add(scaled, f64x2.splat(0.5)));
  const fits = v128.and(
    f64x2.lt(f64x2.sub(digits, scaled), v128.load(grids, GRIDS + REACH_UP)),
    f64x2.lt(f64x2.sub(scaled, digits), v128.load(grids, GRIDS + REACH_DOWN)),
  );
  // Added to 2^52, a whole number is the low bits of the sum.
  const both = v128.and(f64x2.add(digits, f64x2.splat(4503599627370496.0)), fits);
  const coarse = i32x4.extract_lane(both, 0);
  return select(coarse * 10, i32x4.extract_lane(both, 2), coarse);
}
