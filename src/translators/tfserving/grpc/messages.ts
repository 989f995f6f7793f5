// Predict, to and from the IR.

import type { ProtoMap } from "../../../codecs/protobuf/schema.js";
import type { InferRequest, InferResponse } from "../../../ir/call.js";
import type { Limits } from "../../../ir/limits.js";
import type { NamedValue } from "../../../ir/value.js";
import { decodeModelSpec, encodeModelSpec, resolvedModelSpec, versionIn } from "../model-spec.js";
import { decodeTensors, encodeTensors, type TensorForm } from "../tensor.js";
import type { PredictRequest, PredictResponse, TensorProto } from "../wire.js";

export function decodePredictRequest(message: PredictRequest, limits: Limits): InferRequest {
  const { model, version, label, method } = decodeModelSpec(message);
  return {
    model,
    version,
    label,
    method,
    inputs: decodeMap(message.inputs, limits),
    outputs: message.output_filter.map((name) => ({ name })),
  };
}

export function encodePredictRequest(request: InferRequest): PredictRequest {
  return {
    model_spec: encodeModelSpec(request),
    inputs: encodeMap(request.inputs, "upstream"),
    output_filter: distinctOutputs(request),
  };
}

export function decodePredictResponse(message: PredictResponse, limits: Limits): InferResponse {
  return { outputs: decodeMap(message.outputs, limits), version: versionIn(message) };
}

export function encodePredictResponse(
  request: InferRequest,
  response: InferResponse,
  form: TensorForm,
): PredictResponse {
  return {
    model_spec: resolvedModelSpec(request, response.version),
    outputs: encodeMap(response.outputs, form),
  };
}

/** TF Serving refuses a repeat in `output_filter`. */
export function distinctOutputs({ outputs = [] }: InferRequest): string[] {
  return [...new Set(outputs.map(({ name }) => name))];
}

function decodeMap(tensors: ProtoMap<TensorProto>, limits: Limits): NamedValue[] {
  return decodeTensors(
    Object.keys(tensors).map((name) => ({ name, tensor: tensors[name] as TensorProto })),
    limits,
  );
}

function encodeMap(values: readonly NamedValue[], form: TensorForm): ProtoMap<TensorProto> {
  return Object.fromEntries(encodeTensors(values, form).map(({ name, tensor }) => [name, tensor]));
}
