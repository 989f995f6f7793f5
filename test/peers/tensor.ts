/** The peers' own tensor. Nothing in this folder uses src/, so a mistake there cannot cancel itself out. */
export interface Tensor {
  dtype: DType;
  shape: number[];
  /** Little-endian and row-major; one buffer per element for strings. */
  data: Buffer | Buffer[];
}
export type Tensors = Record<string, Tensor>;
export type Element = number | bigint | boolean | Buffer;

const ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};
export type DType = keyof typeof ARRAYS | "string";

const FRACTION_BITS = { float16: 10, bfloat16: 7 };

export const countOf = (shape: number[]) => shape.reduce((count, size) => count * size, 1);

export function mapValues<A, B>(record: Record<string, A>, change: (value: A, key: string) => B) {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

/** A large tensor is sent many times over, and converting it each time would take most of a test's time. */
export function remembered<From extends object, To>(convert: (from: From) => To) {
  const results = new WeakMap<From, To>();
  return (from: From) => {
    if (!results.has(from)) results.set(from, convert(from));
    return results.get(from);
  };
}

/** Reads a protocol's table of dtype spellings backwards. */
export function dtypeIn(table: Partial<Record<DType, unknown>>, spelling: unknown): DType {
  const found = Object.entries(table).find(([, candidate]) => candidate === spelling);
  if (!found) throw new Error(`unknown dtype ${spelling}`);
  return found[0] as DType;
}

export function spellingIn<T>(table: Partial<Record<DType, T>>, dtype: DType): T {
  const spelling = table[dtype];
  if (spelling === undefined) throw new Error(`this protocol has no ${dtype}`);
  return spelling;
}

export function fromBytes(dtype: DType, shape: number[], data: Buffer | Buffer[]): Tensor {
  const length = countOf(shape) * (dtype === "string" ? 1 : ARRAYS[dtype].BYTES_PER_ELEMENT);
  if (data.length !== length) throw new Error(`${dtype} [${shape}] has length ${data.length}, not ${length}`);
  return { dtype, shape, data };
}

/** Floats round to the nearest; an integer that does not fit throws. 64-bit integers may be decimal text. */
export function tensorOf(dtype: DType, shape: number[], values: ArrayLike<Element | string>): Tensor {
  if (dtype === "string")
    return fromBytes(
      dtype,
      shape,
      Array.from(values, (value) => Buffer.from(value)),
    );
  const array = new ARRAYS[dtype](values.length);
  if (dtype === "float32" || dtype === "float64") array.set(values);
  else if (dtype in FRACTION_BITS)
    array.set(Array.from(values, (value) => toHalf(value, FRACTION_BITS[dtype])));
  else {
    for (let i = 0; i < values.length; i++) {
      array[i] = dtype.endsWith("64") ? BigInt(values[i]) : Number(values[i]);
      if (BigInt(array[i]) !== BigInt(values[i])) throw new Error(`${values[i]} is no ${dtype}`);
    }
  }
  return fromBytes(dtype, shape, Buffer.from(array.buffer));
}

export function elementsOf({ dtype, data }: Tensor): ArrayLike<Element> {
  if (dtype === "string") return data as Buffer[];
  // The copy aligns the bytes.
  const array = new ARRAYS[dtype](new Uint8Array(data as Buffer).buffer);
  if (dtype === "bool") return Array.from(array, Boolean);
  return dtype in FRACTION_BITS ? Array.from(array, (bits) => fromHalf(bits, FRACTION_BITS[dtype])) : array;
}

export function cast(tensor: Tensor, dtype: DType): Tensor {
  return tensor.dtype === dtype ? tensor : tensorOf(dtype, tensor.shape, elementsOf(tensor));
}

function fromHalf(bits: number, fractionBits: number): number {
  const topExponent = 0x7fff >> fractionBits;
  const exponent = (bits & 0x7fff) >> fractionBits;
  const fraction = (bits % 2 ** fractionBits) / 2 ** fractionBits;
  const sign = bits & 0x8000 ? -1 : 1;
  if (exponent === topExponent) return fraction ? Number.NaN : sign * Infinity;
  return sign * (Math.sign(exponent) + fraction) * 2 ** (Math.max(exponent, 1) - (topExponent >> 1));
}

/** A binary search, since positive bit patterns sort like their values. */
function toHalf(value: number, fractionBits: number): number {
  const infinity = (0x7fff >> fractionBits) << fractionBits;
  if (Number.isNaN(value)) return infinity | (1 << (fractionBits - 1));
  const size = Math.abs(value);
  let below = 0;
  for (let step = 0x4000; step >= 1; step /= 2) {
    if (below + step <= infinity && fromHalf(below + step, fractionBits) <= size) below += step;
  }
  const middle = (fromHalf(below, fractionBits) + fromHalf(below + 1, fractionBits)) / 2;
  const bits = size > middle || (size === middle && below % 2) ? below + 1 : below;
  return value < 0 || Object.is(value, -0) ? bits | 0x8000 : bits;
}

/** Elements as a repeated protobuf field takes them. */
export const fieldValuesOf = remembered((tensor: Tensor) =>
  tensor.dtype.endsWith("int64") ? Array.from(elementsOf(tensor), String) : Array.from(elementsOf(tensor)),
);
