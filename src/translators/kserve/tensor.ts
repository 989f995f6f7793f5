import { packArray, packedCount, unpackArray } from "../../codecs/protobuf/packed-array.js";
import { int64ToNumber } from "../../codecs/protobuf/schema.js";
import { bytesOf, viewMaker } from "../../ir/bytes.js";
import { type DType, dtypesBySpelling, WIDTH } from "../../ir/dtype.js";
import { invalid, quote, quoteAll, tensorLabel, tooLarge } from "../../ir/error.js";
import type { ItemCount } from "../../ir/item-count.js";
import type { Limits } from "../../ir/limits.js";
import { allocate, charge, ITEM_BYTES } from "../../ir/memory/charge.js";
import { ITEMS_AT_ONCE, inRanges, summing } from "../../ir/slices/loops.js";
import { complete, type Work } from "../../ir/slices/work.js";
import {
  checkShape,
  elementCount,
  formatShape,
  numericTensor,
  type Shape,
  stringTensor,
  type Tensor,
} from "../../ir/tensor.js";
import type { ContentsField, InferTensorContents, TensorMetadata } from "./wire.js";

export const DATATYPE: Readonly<Record<DType, string>> = {
  bool: "BOOL",
  int8: "INT8",
  int16: "INT16",
  int32: "INT32",
  int64: "INT64",
  uint8: "UINT8",
  uint16: "UINT16",
  uint32: "UINT32",
  uint64: "UINT64",
  float16: "FP16",
  bfloat16: "BF16",
  float32: "FP32",
  float64: "FP64",
  string: "BYTES",
};

export const DTYPE = dtypesBySpelling(DATATYPE);

const CONTENTS_FIELD: Readonly<Partial<Record<DType, ContentsField>>> = {
  bool: "bool_contents",
  int8: "int_contents",
  int16: "int_contents",
  int32: "int_contents",
  int64: "int64_contents",
  uint8: "uint_contents",
  uint16: "uint_contents",
  uint32: "uint_contents",
  uint64: "uint64_contents",
  float32: "fp32_contents",
  float64: "fp64_contents",
  string: "bytes_contents",
};
const CONTENTS_FIELDS = [...new Set(Object.values(CONTENTS_FIELD))];

/** In raw form, each BYTES element follows its length as a little-endian uint32. */
const PREFIX_BYTES = 4;

/** What a message says about a tensor apart from its data, once checked. */
export interface TensorHead {
  readonly name: string;
  readonly dtype: DType;
  /** One size may be -1, which MLServer and KServe work out from the data, as NumPy does. */
  readonly shape: Shape;
}

export function decodeHead({ name, datatype, shape }: TensorMetadata, limits: Limits): TensorHead {
  const dtype = DTYPE.get(datatype);
  if (!dtype)
    throw invalid(
      `${tensorLabel(name)} has datatype ${quote(datatype)}; the known ones are ${quoteAll(DTYPE.keys())}`,
    );
  const sizes = shape.map(int64ToNumber);
  const open = sizes.indexOf(-1);
  const isSoleOpen = open >= 0 && sizes.every((size, axis) => size > 0 || axis === open);
  checkShape(name, isSoleOpen ? sizes.with(open, 1) : sizes, limits);
  return { name, dtype, shape: sizes };
}

export function isOpen({ shape }: TensorHead): boolean {
  return shape.includes(-1);
}

/** The shape, with its -1 worked out from the number of values in the data. */
export function settledShape(head: TensorHead, countValues: () => number): Shape {
  const { name, dtype, shape } = head;
  if (!isOpen(head)) return shape;
  const count = countValues();
  const step = -elementCount(shape);
  if (count % step !== 0)
    throw invalid(
      `${tensorLabel(name)} has shape ${formatShape(shape)}, which holds a multiple of ${step} ${dtype} values, but its data has ${count}`,
    );
  return shape.with(shape.indexOf(-1), count / step);
}

/** `strings` runs over all the tensors of a message. */
export function decodeRaw(head: TensorHead, raw: Uint8Array, strings: ItemCount): Tensor {
  const { name, dtype } = head;
  const shape = settledShape(head, () => countRaw(dtype, raw));
  if (dtype !== "string") return numericTensor(name, dtype, shape, raw);
  const bytes = bytesOf(raw);
  const count = elementCount(shape);
  const most = Math.min(count, Math.floor(raw.length / PREFIX_BYTES));
  strings.add(`the message, with ${tensorLabel(name)},`, most);
  charge(most * ITEM_BYTES);
  return stringTensor(name, shape, complete(raw.length, splittingRaw(name, shape, bytes)));
}

function* splittingRaw(name: string, shape: Shape, bytes: Buffer): Work<Uint8Array[]> {
  const count = elementCount(shape);
  const elements: Uint8Array[] = [];
  const view = viewMaker(bytes);
  for (let at = 0; at < bytes.length; ) {
    if (elements.length === count)
      throw invalid(
        `${tensorLabel(name)} has more BYTES elements than its shape ${formatShape(shape)} holds`,
      );
    const start = at + PREFIX_BYTES;
    at = start > bytes.length ? start : start + bytes.readUInt32LE(at);
    if (at > bytes.length)
      throw invalid(
        `BYTES element ${elements.length} of ${tensorLabel(name)} runs past the end of the data; each element must follow its 4-byte length`,
      );
    if (elements.push(view(start, at)) % ITEMS_AT_ONCE === 0) yield;
  }
  return elements;
}

/** A last value that is cut short is left for the decoder to report. */
function countRaw(dtype: DType, raw: Uint8Array): number {
  if (dtype !== "string") return Math.floor(raw.length / WIDTH[dtype]);
  const bytes = bytesOf(raw);
  let count = 0;
  for (let at = 0; at + PREFIX_BYTES <= bytes.length; at += PREFIX_BYTES + bytes.readUInt32LE(at)) count++;
  return count;
}

export function encodeRaw(tensor: Tensor): Uint8Array {
  return tensor.dtype === "string" ? complete(tensor.data.length, joiningRaw(tensor.data)) : tensor.data;
}

function* joiningRaw(elements: readonly Uint8Array[]): Work<Uint8Array> {
  const raw = allocate((yield* summing(elements)) + elements.length * PREFIX_BYTES);
  let at = 0;
  yield* inRanges(elements.length, ITEMS_AT_ONCE, (start, end) => {
    for (let index = start; index < end; index++) {
      const element = elements[index] as Uint8Array;
      at = raw.writeUInt32LE(element.length, at);
      raw.set(element, at);
      at += element.length;
    }
  });
  return raw;
}

export function hasContentsField({ dtype }: Tensor): boolean {
  return CONTENTS_FIELD[dtype] !== undefined;
}

export function filledFields(contents: InferTensorContents | null): ContentsField[] {
  return contents ? CONTENTS_FIELDS.filter((field) => contents[field]?.length) : [];
}

export function decodeContents(
  head: TensorHead,
  contents: InferTensorContents | null,
  limits: Limits,
): Tensor {
  const { name, dtype } = head;
  const field = CONTENTS_FIELD[dtype];
  const stray = filledFields(contents).find((filled) => filled !== field);
  if (stray)
    throw invalid(
      `${tensorLabel(name)} is ${DATATYPE[dtype]}, so its data belongs in ${field ?? "the raw contents"}, not in ${stray}`,
    );
  const values = (field && contents?.[field]) ?? [];
  const count = dtype === "string" ? values.length : packedCount(values, dtype);
  // Protobuf cannot tell empty contents from forgotten ones, so they settle no shape.
  const shape = count > 0 ? settledShape(head, () => count) : checkShape(name, head.shape, limits);
  if (dtype === "string") return stringTensor(name, shape, values);
  // A one-byte varint can become eight bytes.
  if (count * WIDTH[dtype] > limits.maxMessageBytes)
    throw tooLarge(tensorLabel(name), limits.maxMessageBytes);
  return numericTensor(name, dtype, shape, unpackArray(name, values, dtype));
}

/** Only for a tensor that `hasContentsField`. */
export function encodeContents(tensor: Tensor): InferTensorContents {
  return {
    [CONTENTS_FIELD[tensor.dtype] as ContentsField]:
      tensor.dtype === "string" ? tensor.data : packArray(tensor),
  };
}
