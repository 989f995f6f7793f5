import { DOT, ZERO } from "../ascii";
import { printDouble } from "./host";
import { decimalExponent, power, powerOfTwo, productError, wholePower } from "./powers";
import { EIGHT_DIGITS, printEight, printSign, printSize } from "./print-integer";

/**
 * The text of `printDouble`, which is left the sizes that it might write with an exponent, and all near ties. The value
 * is scaled exactly, to a grid just finer than its neighbours. The shortest text is on that grid or the next coarser.
 */
export function printFloat64(at: usize, value: f64): usize {
  const size = abs(value);
  const negative = reinterpret<i64>(value) < 0;
  if (!(size < 1e15)) return printDouble(at, value);
  const whole = i64(size);
  if (size === f64(whole)) {
    at = printSize(printSign(at, negative), whole);
    store<u16>(at, DOT | (ZERO << 8));
    return at + 2;
  }
  if (size < 1e-6) return printDouble(at, value);
  const spacing = i32(reinterpret<u64>(size) >> 52) - 1075;
  const places = -decimalExponent(spacing);
  const scale = power(places);
  const error = productError(size, scale);
  const below = u64(i64(size * scale) + i64(floor(error)));
  const part = error - floor(error);
  // Half the way to a neighbour. It is less below a power of two, but those in this range are on the coarser grid.
  const reach = powerOfTwo(spacing - 1) * scale;
  const last = below % 10;
  const pastCoarse = f64(i32(last)) + part;
  const spare = reach - (5 - abs(5 - pastCoarse));
  if (abs(spare) < 1e-6 || abs(part - 0.5) < 1e-6) return printDouble(at, value);
  const digits = select(below - last + u64(last >= 5) * 10, below + u64(part > 0.5), spare > 0);
  at = printSize(printSign(at, negative), whole);
  store<u8>(at, DOT);
  return printFraction(at + 1, digits - whole * wholePower(min(places, 19)), places);
}

/** A size above zero as `places` digits, up to 24 of them, without the zeros at the end. */
function printFraction(at: usize, size: u64, places: i32): usize {
  const extra = places - 16;
  if (extra <= 0) size *= wholePower(-extra);
  else {
    printEight(at, (size / (EIGHT_DIGITS * EIGHT_DIGITS)) * wholePower(8 - extra));
    at += extra;
  }
  at = printEight(printEight(at, (size / EIGHT_DIGITS) % EIGHT_DIGITS), size % EIGHT_DIGITS);
  while (i32(load<u8>(at - 1)) === ZERO) at--;
  return at;
}
