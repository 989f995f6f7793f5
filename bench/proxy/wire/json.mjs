import { headOf } from "./kserve.mjs";
import { nest, shapeOfNested } from "./nested.mjs";
import { fromList } from "./values.mjs";

/** As Python's json.dumps writes `array.tolist()`: up to 17 digits, and a space after each comma. No workload's string has one. */
export const pythonJson = {
  encode: (message) => Buffer.from(JSON.stringify(message).replaceAll(",", ", ")),
  decode: (bytes) => JSON.parse(bytes.toString()),
};

const listOf = ({ dtype, values }) => (dtype === "BYTES" ? values : Array.from(values, Number));
const nestedOf = (tensor) => nest(listOf(tensor), tensor.shape);

function toV1(tensors, rowsKey, columnsKey) {
  if (tensors.length === 1) return { [rowsKey]: nestedOf(tensors[0]) };
  return { [columnsKey]: Object.fromEntries(tensors.map((tensor) => [tensor.name, nestedOf(tensor)])) };
}

function fromV1(body, dtype) {
  return (Array.isArray(body) ? [[undefined, body]] : Object.entries(body)).map(([name, list]) => ({
    name,
    dtype,
    shape: shapeOfNested(list),
    values: fromList(dtype, list.flat(Infinity)),
  }));
}

const toV2 = (tensors) => tensors.map((tensor) => ({ ...headOf(tensor), data: listOf(tensor) }));
const fromV2 = (tensors) =>
  tensors.map(({ name, datatype: dtype, shape, data }) => ({
    name,
    dtype,
    shape,
    values: fromList(dtype, data),
  }));

export const v1 = {
  title: "v1 JSON",
  pathOf: (model) => `/v1/models/${model}:predict`,
  request: pythonJson,
  reply: pythonJson,
  toRequest: (_, tensors) => toV1(tensors, "instances", "inputs"),
  fromRequest: (request, dtype) => fromV1(request.instances ?? request.inputs, dtype),
  toReply: (tensors) => toV1(tensors, "predictions", "outputs"),
  fromReply: (reply, dtype) => fromV1(reply.predictions ?? reply.outputs, dtype),
};

export const v2 = {
  title: "v2 JSON",
  pathOf: (model) => `/v2/models/${model}/infer`,
  request: pythonJson,
  reply: pythonJson,
  /** Without an id MLServer makes one up, and no two of its replies would have the same bytes. */
  toRequest: (_, tensors) => ({ id: "1", inputs: toV2(tensors) }),
  fromRequest: ({ inputs }) => fromV2(inputs),
  toReply: (tensors) => ({ outputs: toV2(tensors) }),
  fromReply: ({ outputs }) => fromV2(outputs),
};
