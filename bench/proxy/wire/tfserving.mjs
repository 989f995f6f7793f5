// Requests have `tensor_content`, as make_tensor_proto writes them, and replies the typed fields, as TF Serving's do.
import { outputNameOf } from "../workloads.mjs";
import { methodOf } from "./schema.mjs";
import { dtypeIn, fromList, fromRaw, toList, toRaw } from "./values.mjs";

export const TYPES = {
  FP32: { code: 1, field: "float_val" },
  INT64: { code: 9, field: "int64_val" },
  BYTES: { code: 7, field: "string_val" },
};

export const shapeProto = (shape) => ({ dim: shape.map((size) => ({ size })) });

function toProto(tensor, typed) {
  const { code, field } = TYPES[tensor.dtype];
  const data =
    typed || tensor.dtype === "BYTES" ? { [field]: toList(tensor) } : { tensor_content: toRaw(tensor) };
  return { dtype: code, tensor_shape: shapeProto(tensor.shape), ...data };
}

function fromProto(name, proto) {
  const dtype = dtypeIn(TYPES, proto.dtype);
  const values =
    proto.tensor_content.length > 0
      ? fromRaw(dtype, proto.tensor_content)
      : fromList(dtype, proto[TYPES[dtype].field]);
  return { name, dtype, shape: proto.tensor_shape.dim.map(({ size }) => Number(size)), values };
}

const toMap = (tensors, typed) =>
  Object.fromEntries(tensors.map((tensor) => [tensor.name, toProto(tensor, typed)]));
const fromMap = (map) => Object.entries(map).map(([name, proto]) => fromProto(name, proto));
const toNamed = (tensors, typed) =>
  tensors.map((tensor) => ({ name: `${tensor.name}:0`, tensor: toProto(tensor, typed) }));
const fromNamed = (list) => list.map(({ name, tensor }) => fromProto(name.replace(/:0$/, ""), tensor));
const modelOf = (request) => request.model_spec.name;

export const tfs = {
  title: "TF Predict",
  scheme: "tfs+grpc",
  ...methodOf("tensorflow.serving.PredictionService", "Predict"),
  toRequest: (name, tensors) => ({ model_spec: { name }, inputs: toMap(tensors, false) }),
  modelOf,
  fromRequest: ({ inputs }) => fromMap(inputs),
  toReply: (tensors, { model_spec }) => ({ model_spec, outputs: toMap(tensors, true) }),
  fromReply: ({ outputs }) => fromMap(outputs),
};

export const session = {
  title: "TF SessionRun",
  scheme: "tfs-session+grpc",
  ...methodOf("tensorflow.serving.SessionService", "SessionRun"),
  toRequest: (name, tensors) => ({
    model_spec: { name },
    feed: toNamed(tensors, false),
    fetch: tensors.map((tensor) => `${outputNameOf(tensor.name)}:0`),
  }),
  modelOf,
  fromRequest: ({ feed }) => fromNamed(feed),
  toReply: (tensors, { model_spec }) => ({ model_spec, tensor: toNamed(tensors, true) }),
  fromReply: ({ tensor }) => fromNamed(tensor),
};
