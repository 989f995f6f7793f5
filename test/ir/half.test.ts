import { describe, expect, test } from "vitest";
import { HALF_FORMATS } from "../../src/ir/half.js";

/** IEEE 754 binary16, from its definition. */
function float16(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const size =
    exponent === 31
      ? fraction
        ? Number.NaN
        : Infinity
      : exponent
        ? (1 + fraction) * 2 ** (exponent - 15)
        : fraction * 2 ** -14;
  return bits >> 15 ? -size : size;
}

/** The upper half of a float32. */
const bfloat16 = (bits) => new Float32Array(Uint32Array.of(bits << 16).buffer)[0];

const PATTERNS = Array.from({ length: 65536 }, (_, bits) => bits);

describe.each([
  ["float16", float16, 0x7c00, 2 ** 16],
  ["bfloat16", bfloat16, 0x7f80, 2 ** 128],
])("%s", (name, reference, infinity, pastLargest) => {
  const { decode, encode } = HALF_FORMATS[name];
  const table = PATTERNS.map(reference);

  test("every pattern decodes to its value and encodes back", () => {
    expect(PATTERNS.filter((bits) => !Object.is(decode(bits), table[bits]))).toEqual([]);
    expect(PATTERNS.filter((bits) => !Number.isNaN(table[bits]) && encode(table[bits]) !== bits)).toEqual([]);
    expect(table[encode(Number.NaN)]).toBeNaN();
  });

  test("every tie goes to the even neighbour, and anything off a tie to the nearer", () => {
    const wrong = PATTERNS.slice(0, infinity).filter((bits) => {
      const tie = (table[bits] + Math.min(table[bits + 1], pastLargest)) / 2;
      const even = bits + (bits & 1);
      return (
        encode(tie) !== even ||
        encode(-tie) !== even + 0x8000 ||
        encode(tie * (1 - 2 ** -52)) !== bits ||
        encode(tie * (1 + 2 ** -52)) !== bits + 1
      );
    });
    expect(wrong).toEqual([]);
  });

  test("values far out of range keep their sign", () => {
    expect([1e300, -1e300, 5e-324, -5e-324].map(encode)).toEqual([infinity, infinity + 0x8000, 0, 0x8000]);
  });
});
