import type { Repository, Specs } from "./peer.js";
import { dtypeIn, fromBytes, type Tensor } from "./tensor.js";

export const DATATYPES = {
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

export const TRITON = { name: "triton", version: "2.60.0", extensions: ["binary_tensor_data"] };

export const headOf = (name: string, { dtype, shape }: Specs[string]) => ({
  name,
  datatype: DATATYPES[dtype],
  shape,
});

export function modelMetadata(repository: Repository, name: string) {
  const { inputs, outputs } = repository.signature(name);
  const heads = (specs: Specs) => Object.entries(specs).map(([key, spec]) => headOf(key, spec));
  return { name, versions: ["1"], platform: "mock", inputs: heads(inputs), outputs: heads(outputs) };
}

/** Each BYTES element follows its length, a little-endian uint32. */
export function toRaw({ data }: Tensor): Buffer {
  if (!Array.isArray(data)) return data;
  return Buffer.concat(
    data.flatMap((element) => [Buffer.from(Uint32Array.of(element.length).buffer), element]),
  );
}

export function fromRaw({ datatype, shape }, raw: Buffer): Tensor {
  const dtype = dtypeIn(DATATYPES, datatype);
  if (dtype !== "string") return fromBytes(dtype, shape.map(Number), raw);
  const elements = [];
  for (let start = 0; start < raw.length; ) {
    const end = start + 4 + raw.readUInt32LE(start);
    if (end > raw.length) throw new Error("a BYTES element is cut short");
    elements.push(raw.subarray(start + 4, end));
    start = end;
  }
  return fromBytes(dtype, shape.map(Number), elements);
}
