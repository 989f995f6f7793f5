// The two 16-bit float formats, to and from their bit patterns. Node 20 has no Float16Array.

export interface HalfFormat {
  decode(bits: number): number;
  /** Rounds once, to nearest with ties to even. A value past the largest finite one becomes infinite. */
  encode(value: number): number;
}

const scratch = new DataView(new ArrayBuffer(8));

function halfFormat(fractionBits: number): HalfFormat {
  const unit = 1 << fractionBits;
  const infinity = 0x7fff & ~(unit - 1);
  const topExponent = infinity >> fractionBits;
  const bias = topExponent >> 1;
  /** The distance between neighbours, by biased exponent. Subnormals are spaced like exponent 1. */
  const spacing = Float64Array.from(
    { length: topExponent },
    (_, exponent) => 2 ** (Math.max(exponent, 1) - bias - fractionBits),
  );

  function decode(bits: number): number {
    const exponent = (bits & 0x7fff) >> fractionBits;
    const fraction = bits & (unit - 1);
    const sign = bits & 0x8000 ? -1 : 1;
    if (exponent === topExponent) return fraction === 0 ? sign * Number.POSITIVE_INFINITY : Number.NaN;
    return sign * (exponent === 0 ? fraction : unit + fraction) * (spacing[exponent] as number);
  }

  function encode(value: number): number {
    if (Number.isNaN(value)) return infinity | (unit >> 1);
    scratch.setFloat64(0, value);
    const high = scratch.getUint16(0);
    const sign = high & 0x8000;
    const exponent = Math.max(((high & 0x7fff) >> 4) - 1023 + bias, 1);
    if (exponent >= topExponent) return sign | infinity;
    // Adding 2^52 leaves no fraction bits, so the hardware rounds half to even. A carry moves into the exponent.
    const steps = Math.abs(value) / (spacing[exponent] as number) + 2 ** 52 - 2 ** 52;
    return sign | (((exponent - 1) << fractionBits) + steps);
  }

  return { decode, encode };
}

export const HALF_FORMATS = { float16: halfFormat(10), bfloat16: halfFormat(7) } as const;
