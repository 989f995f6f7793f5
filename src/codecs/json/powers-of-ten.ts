export const MAX_POWER = 300;
/** The highest power of ten that a double holds exactly. */
export const MAX_EXACT_POWER = 22;

// Parsed, because `**` is not always correctly rounded.
const POWERS = Float64Array.from({ length: 2 * MAX_POWER + 1 }, (_, i) => Number(`1e${i - MAX_POWER}`));

/** For an exponent within MAX_POWER of zero. */
export function powerOfTen(exponent: number): number {
  return POWERS[exponent + MAX_POWER] as number;
}
