import { ARRAY_CLASS } from "../../src/ir/elements.js";

/** The 16-bit floats are given as bit patterns. */
export function tensor(dtype, values, shape = [values.length]) {
  const data =
    dtype === "string"
      ? values.map((value) => Buffer.from(String(value)))
      : Buffer.from(ARRAY_CLASS[dtype].from(values, dtype.endsWith("int64") ? BigInt : Number).buffer);
  return { kind: "tensor", dtype, shape, data };
}
