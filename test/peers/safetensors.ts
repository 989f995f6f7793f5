import { createHash } from "node:crypto";
import { dtypeIn, fromBytes, mapValues, spellingIn, type Tensors } from "./tensor.js";

/** In the order of ipfrs's DataType enum, which starts at 1. */
export const SAFETENSORS_DTYPES = {
  float32: "F32",
  float64: "F64",
  int8: "I8",
  int16: "I16",
  int32: "I32",
  int64: "I64",
  uint8: "U8",
  uint16: "U16",
  uint32: "U32",
  uint64: "U64",
  bfloat16: "BF16",
  float16: "F16",
  bool: "BOOL",
};

/** The header is left unpadded, which readers must accept. */
export function toSafetensors(tensors: Tensors): Buffer {
  let end = 0;
  const entries = mapValues(tensors, ({ dtype, shape, data }) => {
    end += data.length;
    return { dtype: spellingIn(SAFETENSORS_DTYPES, dtype), shape, data_offsets: [end - data.length, end] };
  });
  const header = Buffer.from(JSON.stringify(entries));
  const length = Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer);
  return Buffer.concat([length, header, ...Object.values(tensors).map(({ data }) => data)]);
}

export function fromSafetensors(file: Buffer): Tensors {
  const start = 8 + Number(file.readBigUInt64LE(0));
  const { __metadata__, ...entries } = JSON.parse(file.subarray(8, start).toString());
  const section = file.subarray(start);
  return mapValues(entries, ({ dtype, shape, data_offsets }) =>
    fromBytes(dtypeIn(SAFETENSORS_DTYPES, dtype), shape, section.subarray(...data_offsets)),
  );
}

/** CIDv1, raw codec, SHA2-256, in lower-case base32. */
export function cidOf(bytes: Buffer): string {
  const binary = [0x01, 0x55, 0x12, 0x20, ...createHash("sha256").update(bytes).digest()];
  const bits = binary.map((byte) => byte.toString(2).padStart(8, "0")).join("");
  const digit = (group: string) =>
    "abcdefghijklmnopqrstuvwxyz234567"[Number.parseInt(group.padEnd(5, "0"), 2)];
  return `b${bits.replace(/.{1,5}/g, digit)}`;
}
