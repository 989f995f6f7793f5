import { methodOf } from "./schema.mjs";
import { dtypeIn, fromRaw, toRaw } from "./values.mjs";

/** No strings, because MindSpore takes only one in a tensor. */
const TYPES = { FP32: { code: 11 }, INT64: { code: 8 } };

function toInstances(tensors) {
  const item = (tensor) => ({
    shape: { dims: tensor.shape },
    dtype: TYPES[tensor.dtype].code,
    data: toRaw(tensor),
  });
  return [{ items: Object.fromEntries(tensors.map((tensor) => [tensor.name, item(tensor)])) }];
}

function fromInstances({ instances, error_msg = [] }) {
  const failure = error_msg.find(({ error_code }) => Number(error_code) !== 0);
  if (failure) throw new Error(`${failure.error_msg}`);
  return instances
    .flatMap(({ items }) => Object.entries(items))
    .map(([name, item]) => {
      const dtype = dtypeIn(TYPES, item.dtype);
      return { name, dtype, shape: item.shape.dims.map(Number), values: fromRaw(dtype, item.data) };
    });
}

export const mindspore = {
  title: "MindSpore",
  scheme: "mindspore+grpc",
  ...methodOf("mindspore.serving.proto.MSService", "Predict"),
  toRequest: (name, tensors) => ({
    servable_spec: { name, method_name: "predict" },
    instances: toInstances(tensors),
  }),
  modelOf: (request) => request.servable_spec.name,
  fromRequest: fromInstances,
  toReply: (tensors, { servable_spec }) => ({ servable_spec, instances: toInstances(tensors) }),
  fromReply: fromInstances,
};
