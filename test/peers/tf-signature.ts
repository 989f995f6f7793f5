import type { Model, Specs } from "./peer.js";

/** Each dtype's DataType number, its name, and the typed field of TensorProto that holds it. */
export const TF_TYPES = {
  float32: [1, "DT_FLOAT", "float_val"],
  float64: [2, "DT_DOUBLE", "double_val"],
  int32: [3, "DT_INT32", "int_val"],
  uint8: [4, "DT_UINT8", "int_val"],
  int16: [5, "DT_INT16", "int_val"],
  int8: [6, "DT_INT8", "int_val"],
  string: [7, "DT_STRING", "string_val"],
  int64: [9, "DT_INT64", "int64_val"],
  bool: [10, "DT_BOOL", "bool_val"],
  bfloat16: [14, "DT_BFLOAT16", "half_val"],
  uint16: [17, "DT_UINT16", "int_val"],
  float16: [19, "DT_HALF", "half_val"],
  uint32: [22, "DT_UINT32", "uint32_val"],
  uint64: [23, "DT_UINT64", "uint64_val"],
} as const;

export const AVAILABLE = {
  model_version_status: [
    { version: "1", state: "AVAILABLE", status: { error_code: "OK", error_message: "" } },
  ],
};

export const shapeProto = (shape: number[]) => ({ dim: shape.map((size) => ({ size: String(size) })) });

/** A SignatureDefMap in its JSON form, which protobufjs takes too, with the graph names of a TF 2 export. */
export function signatureDefMap({ inputs, outputs }: Model["signature"]) {
  const infos = (specs: Specs, graphName: (key: string, index: number) => string) =>
    Object.fromEntries(
      Object.entries(specs).map(([key, { dtype, shape }], index) => [
        key,
        { name: graphName(key, index), dtype: TF_TYPES[dtype][1], tensor_shape: shapeProto(shape) },
      ]),
    );
  const serving_default = {
    inputs: infos(inputs, (key) => `serving_default_${key}:0`),
    outputs: infos(outputs, (_, index) => `StatefulPartitionedCall:${index}`),
    method_name: "tensorflow/serving/predict",
  };
  return { signature_def: { serving_default } };
}
