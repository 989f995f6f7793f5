// The REST documents, to and from the IR.

import {
  carriedParameters,
  flagOf,
  joinRequestParameters,
  readParameters,
  splitRequestParameters,
} from "../../../codecs/call-parameters.js";
import { parseJson } from "../../../codecs/json/node.js";
import { type NullsSetting, replyOptions } from "../../../codecs/nulls-setting.js";
import {
  type InferRequest,
  type InferResponse,
  type ModelRef,
  pinnedVersion,
  type RequestedOutput,
} from "../../../ir/call.js";
import { quote, tensorLabel } from "../../../ir/error.js";
import type { Limits } from "../../../ir/limits.js";
import type { NamedValue } from "../../../ir/value.js";
import { amend } from "../../../support/amend.js";
import type { Dialect } from "../dialect.js";
import type { ModelMetadata, ServerMetadata, TensorMetadata } from "../wire.js";
import {
  type EncodedBody,
  type Fields,
  type ReceivedBody,
  readBody,
  readTensorMetadata,
  required,
  writeBody,
  writeParameters,
} from "./body.js";
import { checkFinite, checkNoNull, checkUtf8 } from "./checks.js";

/** A request, and how its caller wants each output. */
export interface RestCall {
  readonly request: InferRequest;
  wantsBinary(output: string): boolean;
}

export function decodeRestRequest(ref: ModelRef, received: ReceivedBody, limits: Limits): RestCall {
  // Clients of MLServer and KServe send a missing value as null, and both servers give the model NaN.
  const { fields, tensors: inputs } = readBody(received, "inputs", { limits, nullIsNaN: true });
  const parameters = readParameters(fields, "the request");
  const binaryByDefault = flagOf(parameters, "binary_data_output", "the request") ?? false;
  const binary = new Map<string, boolean | undefined>();
  const outputs = (fields.get("outputs")?.items('"outputs"') ?? []).map((node, index): RequestedOutput => {
    const output = node.fields(`outputs[${index}]`);
    const name = required(output, "name", `outputs[${index}]`).string(`outputs[${index}].name`);
    const all = readParameters(output, tensorLabel(name));
    binary.set(name, flagOf(all, "binary_data", tensorLabel(name)));
    return { name, parameters: carriedParameters(all, tensorLabel(name)) };
  });
  const id = fields.get("id")?.string('"id"') || undefined;
  const { sequence, parameters: others } = splitRequestParameters(parameters);
  return {
    request: amend(ref, { id, inputs, outputs, sequence, parameters: others }),
    wantsBinary: (name) => binary.get(name) ?? binaryByDefault,
  };
}

export function encodeRestRequest(
  request: InferRequest,
  { binary, binaryNeedsList, binaryNeedsText, nullsNonFinite: nanAsNull }: Dialect,
): EncodedBody {
  if (!binary) for (const input of request.inputs) checkFinite(input, nanAsNull);
  if (!binary || binaryNeedsText) request.inputs.forEach(checkUtf8);
  const asked = request.outputs ?? [];
  const outputs: readonly RequestedOutput[] =
    asked.length === 0 && binaryNeedsList ? (request.signature?.outputs ?? []) : asked;
  const parameters = new Map(joinRequestParameters(request));
  if (binary && outputs.length === 0) parameters.set("binary_data_output", true);
  return writeBody(
    "inputs",
    request.inputs,
    () => binary,
    (json) => {
      if (request.id) json.text(',"id":').string(request.id);
      writeParameters(json, parameters);
      for (const [index, output] of outputs.entries()) {
        json.text(index === 0 ? ',"outputs":[{"name":' : ',{"name":').string(output.name);
        writeParameters(
          json,
          binary ? new Map(output.parameters).set("binary_data", true) : output.parameters,
        );
        json.text(index === outputs.length - 1 ? "}]" : "}");
      }
    },
    nanAsNull,
  );
}

export function decodeRestResponse(
  received: ReceivedBody,
  { nullsNonFinite }: Dialect,
  limits: Limits,
  nulls: NullsSetting = {},
): InferResponse {
  const reading = replyOptions(nulls, limits);
  const options = amend(reading, { nullIsNaN: reading.nullIsNaN || nullsNonFinite, rawBytes: true });
  const { fields, tensors: outputs } = readBody(received, "outputs", options);
  if (nullsNonFinite && !reading.nullIsNaN)
    for (const [index, node] of required(fields, "outputs", "the body").items('"outputs"').entries())
      if (node.fields("an output").has("data")) checkNoNull(outputs[index] as NamedValue);
  return {
    version: pinnedVersion(textOf(fields, "model_version")),
    parameters: carriedParameters(readParameters(fields, "the reply"), "the reply"),
    outputs,
  };
}

export function encodeRestResponse({ request, wantsBinary }: RestCall, response: InferResponse): EncodedBody {
  const version = response.version ?? request.version;
  return writeBody("outputs", response.outputs, wantsBinary, (json) => {
    json.text(',"model_name":').string(request.model);
    if (version) json.text(',"model_version":').string(version);
    if (request.id) json.text(',"id":').string(request.id);
    writeParameters(json, response.parameters);
  });
}

export function readServerMetadata(body: Uint8Array): ServerMetadata {
  const fields = parseJson(body).fields("the server metadata");
  return {
    name: textOf(fields, "name"),
    version: textOf(fields, "version"),
    extensions: textsOf(fields, "extensions"),
  };
}

export function readModelMetadata(body: Uint8Array): ModelMetadata {
  const fields = parseJson(body).fields("the model metadata");
  const specs = (list: string): TensorMetadata[] =>
    (fields.get(list)?.items(quote(list)) ?? []).map((node, index) =>
      readTensorMetadata(node.fields(`${list}[${index}]`), `${list}[${index}]`),
    );
  return {
    name: textOf(fields, "name"),
    versions: textsOf(fields, "versions"),
    platform: textOf(fields, "platform"),
    inputs: specs("inputs"),
    outputs: specs("outputs"),
  };
}

/** Any scalar will do, so that a version written as a number is read too. */
export function textOf(fields: Fields, key: string): string {
  return String(fields.get(key)?.scalar(quote(key)) ?? "");
}

function textsOf(fields: Fields, key: string): string[] {
  return (fields.get(key)?.items(quote(key)) ?? []).map((node) =>
    String(node.scalar(`an item of ${quote(key)}`)),
  );
}
