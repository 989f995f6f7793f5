import { methodOf } from "./schema.mjs";
import { fromList, fromRaw, toList, toRaw } from "./values.mjs";

export const SERVICE = "inference.GRPCInferenceService";
export const FIELDS = { FP32: "fp32_contents", INT64: "int64_contents", BYTES: "bytes_contents" };

export const headOf = ({ name, dtype, shape }) => ({ name, datatype: dtype, shape });

function fromTensors(tensors, raw) {
  return tensors.map(({ name, datatype: dtype, shape, contents }, index) => ({
    name,
    dtype,
    shape: shape.map(Number),
    values: raw.length > 0 ? fromRaw(dtype, raw[index]) : fromList(dtype, contents[FIELDS[dtype]]),
  }));
}

export const kserve = {
  title: "KServe",
  scheme: "kserve+grpc",
  ...methodOf(SERVICE, "ModelInfer"),
  toRequest: (model_name, tensors) => ({
    model_name,
    inputs: tensors.map(headOf),
    raw_input_contents: tensors.map(toRaw),
  }),
  modelOf: (request) => request.model_name,
  fromRequest: (request) => fromTensors(request.inputs, request.raw_input_contents),
  /** In the form of the request, raw or typed. */
  toReply(tensors, { model_name, id, raw_input_contents }) {
    const typed = (tensor) => ({ ...headOf(tensor), contents: { [FIELDS[tensor.dtype]]: toList(tensor) } });
    return raw_input_contents.length > 0
      ? { model_name, id, outputs: tensors.map(headOf), raw_output_contents: tensors.map(toRaw) }
      : { model_name, id, outputs: tensors.map(typed) };
  },
  fromReply: (reply) => fromTensors(reply.outputs, reply.raw_output_contents),
};
