import { methodOf } from "./schema.mjs";
import { dtypeIn, fromList, toList } from "./values.mjs";

const TYPES = {
  FP32: { code: 1, field: "float_values" },
  INT64: { code: 5, field: "int64_values" },
  BYTES: { code: 8, field: "string_values" },
};

function toContent(tensors) {
  const part = (tensor) => {
    const { code, field } = TYPES[tensor.dtype];
    return { ndarray: { dtype: code, shape: tensor.shape, [field]: toList(tensor) } };
  };
  if (tensors.length === 1) return part(tensors[0]);
  return { multipart: { fields: Object.fromEntries(tensors.map((tensor) => [tensor.name, part(tensor)])) } };
}

function fromContent(content) {
  return (content.multipart ? Object.entries(content.multipart.fields) : [[undefined, content]]).map(
    ([name, { ndarray }]) => {
      const dtype = dtypeIn(TYPES, ndarray.dtype);
      return { name, dtype, shape: ndarray.shape, values: fromList(dtype, ndarray[TYPES[dtype].field]) };
    },
  );
}

export const bento = {
  title: "Bento",
  scheme: "bento+grpc",
  ...methodOf("bentoml.grpc.v1.BentoService", "Call"),
  toRequest: (model, tensors) => ({ api_name: model, ...toContent(tensors) }),
  modelOf: (request) => request.api_name,
  fromRequest: fromContent,
  toReply: toContent,
  fromReply: fromContent,
};
