import { type DType, dtypesBySpelling, type NumericDType } from "../../ir/dtype.js";
import type { PackedField } from "./wire.js";

/** TensorFlow's DataType. A name's position is its number on the wire. */
export const DATA_TYPES: readonly string[] = (
  "INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16 QINT16 " +
  "QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64"
)
  .split(" ")
  .map((name) => `DT_${name}`);

export const DATA_TYPE_OF: Readonly<Record<DType, number>> = {
  float32: 1,
  float64: 2,
  int32: 3,
  uint8: 4,
  int16: 5,
  int8: 6,
  string: 7,
  int64: 9,
  bool: 10,
  bfloat16: 14,
  uint16: 17,
  float16: 19,
  uint32: 22,
  uint64: 23,
};

export const DTYPE_OF = dtypesBySpelling(DATA_TYPE_OF);

export const TYPED_FIELD: Readonly<Record<NumericDType, PackedField>> = {
  bool: "bool_val",
  int8: "int_val",
  int16: "int_val",
  int32: "int_val",
  int64: "int64_val",
  uint8: "int_val",
  uint16: "int_val",
  uint32: "uint32_val",
  uint64: "uint64_val",
  float16: "half_val",
  bfloat16: "half_val",
  float32: "float_val",
  float64: "double_val",
};
