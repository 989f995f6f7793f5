import type { Member } from "../../codecs/safetensors/format.js";
import { dtypesBySpelling, type NumericDType } from "../../ir/dtype.js";
import { invalid, tensorLabel } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import { checkShape } from "../../ir/tensor.js";
import { Format, Layout, type TensorMetadata } from "./wire.js";

export type Encoding = "SAFETENSORS" | "ARROW" | "RAW";

const DATA_TYPES: Readonly<Record<NumericDType, number>> = {
  float32: 1,
  float64: 2,
  int8: 3,
  int16: 4,
  int32: 5,
  int64: 6,
  uint8: 7,
  uint16: 8,
  uint32: 9,
  uint64: 10,
  bfloat16: 11,
  float16: 12,
  bool: 13,
};
const DTYPES = dtypesBySpelling(DATA_TYPES);

/** The key of a RAW tensor that was put without a name. */
const DEFAULT_NAME = "tensor";

/** Without a member, it describes a file of several tensors. */
export function encodeMetadata(member: Member | undefined, encoding: Encoding): TensorMetadata {
  return {
    shape: member?.shape ?? [],
    dtype: member ? DATA_TYPES[member.dtype] : 0,
    layout: member ? Layout.ROW_MAJOR : Layout.UNSPECIFIED,
    name: member?.name ?? null,
    format: Format[encoding],
  };
}

export function decodeMember(metadata: TensorMetadata, limits: Limits): Member {
  const name = metadata.name || DEFAULT_NAME;
  const dtype = DTYPES.get(metadata.dtype);
  if (!dtype)
    throw invalid(
      `${tensorLabel(name)} has dtype ${metadata.dtype}; a RAW tensor needs a DataType from 1 to 13`,
    );
  return { name, dtype, shape: checkShape(name, metadata.shape.map(Number), limits) };
}

export function decodeFormat(format: number | null, unspecified: Encoding): Encoding {
  if (!format) return unspecified;
  if (format === Format.SAFETENSORS) return "SAFETENSORS";
  if (format === Format.RAW) return "RAW";
  if (format === Format.ARROW) return "ARROW";
  throw invalid(`${format} is not a TensorFormat; use SAFETENSORS, ARROW or RAW`);
}

export function isColumnMajor({ layout }: TensorMetadata): boolean {
  if (layout < Layout.UNSPECIFIED || layout > Layout.COLUMN_MAJOR)
    throw invalid(`${layout} is not a TensorLayout; use ROW_MAJOR or COLUMN_MAJOR`);
  return layout === Layout.COLUMN_MAJOR;
}
