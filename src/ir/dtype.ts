/** Bytes per element. */
export const WIDTH = {
  bool: 1,
  int8: 1,
  int16: 2,
  int32: 4,
  int64: 8,
  uint8: 1,
  uint16: 2,
  uint32: 4,
  uint64: 8,
  float16: 2,
  bfloat16: 2,
  float32: 4,
  float64: 8,
} as const;

export type NumericDType = keyof typeof WIDTH;
export type FloatDType = "float16" | "bfloat16" | "float32" | "float64";
export type IntegerDType = Exclude<NumericDType, FloatDType | "bool">;
export type DType = NumericDType | "string";

export const NUMERIC_DTYPES = Object.keys(WIDTH) as NumericDType[];
export const DTYPES: readonly DType[] = [...NUMERIC_DTYPES, "string"];

export const INTEGER_RANGE: Readonly<Record<IntegerDType, readonly [min: bigint, max: bigint]>> = {
  int8: [-128n, 127n],
  int16: [-32768n, 32767n],
  int32: [-(2n ** 31n), 2n ** 31n - 1n],
  int64: [-(2n ** 63n), 2n ** 63n - 1n],
  uint8: [0n, 255n],
  uint16: [0n, 65535n],
  uint32: [0n, 2n ** 32n - 1n],
  uint64: [0n, 2n ** 64n - 1n],
};

export function isFloat(dtype: DType): dtype is FloatDType {
  return dtype === "float32" || dtype === "float64" || dtype === "float16" || dtype === "bfloat16";
}

/** Turns a protocol's table of dtype spellings around, for decoding. */
export function dtypesBySpelling<Spelling, D extends DType>(
  table: Readonly<Partial<Record<D, Spelling>>>,
): ReadonlyMap<Spelling, D> {
  return new Map(Object.entries(table).map(([dtype, spelling]) => [spelling as Spelling, dtype as D]));
}
