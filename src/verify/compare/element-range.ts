import { WIDTH } from "../../ir/dtype.js";
import { type ElementArray, elementsOf } from "../../ir/elements.js";
import type { NumericTensor } from "../../ir/tensor.js";

export function bytesBetween({ dtype, data }: NumericTensor, start: number, end: number): Uint8Array {
  return data.subarray(start * WIDTH[dtype], end * WIDTH[dtype]);
}

/** Reading a range at a time bounds the work of decoding 16-bit floats and of copying unaligned data. */
export function elementRange(tensor: NumericTensor, start: number, end: number): ElementArray {
  return elementsOf({ dtype: tensor.dtype, data: bytesBetween(tensor, start, end) });
}

/** One class of array for every dtype keeps the loops over it fast. 64-bit integers are rounded. */
export function doubleRange(tensor: NumericTensor, start: number, end: number): Float64Array {
  const elements = elementRange(tensor, start, end);
  return elements instanceof BigInt64Array || elements instanceof BigUint64Array
    ? Float64Array.from(elements, Number)
    : new Float64Array(elements);
}
