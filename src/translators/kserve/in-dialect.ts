import { joinRequestParameters, NO_PARAMETERS, parameterLabel } from "../../codecs/call-parameters.js";
import type { InferRequest } from "../../ir/call.js";
import { INTEGER_RANGE } from "../../ir/dtype.js";
import { invalid, tensorLabel } from "../../ir/error.js";
import { widenTensor } from "../../ir/operations/cast.js";
import { toTensor } from "../../ir/operations/to-tensor.js";
import type { NamedValue, Parameters } from "../../ir/value.js";
import { amend } from "../../support/amend.js";
import type { Dialect, ParameterTypes } from "./dialect.js";

/** MLServer's `content_type` parameter, for callers whose protocol has no way to send it. */
export interface ContentTypes {
  readonly contentType?: string;
  readonly stringContentType?: string;
}

/** The request in the form that the dialect's server can read. Throws, naming any part that the server would lose. */
export function inDialect(
  given: InferRequest,
  dialect: Dialect,
  transport: keyof Dialect["parameters"],
  { contentType, stringContentType }: ContentTypes,
): InferRequest {
  const request = withoutUnreadable(given, dialect.parameters[transport]);
  checkParameters(request, dialect.parameters[transport]);
  const { outputs = [] } = request;
  if (!contentType && outputs.length < 2 && request.inputs.every(suitsEveryDialect)) return request;
  const inputs = request.inputs.map((input): NamedValue => {
    const tensor = toTensor(input);
    return amend(input, {
      value: dialect.bfloat16 ? tensor : widenTensor(tensor, { bfloat16: "float32" }),
      parameters:
        tensor.dtype === "string" ? withContentType(input.parameters, stringContentType) : input.parameters,
    });
  });
  return amend(request, {
    inputs,
    outputs:
      outputs.length < 2 ? outputs : [...new Map(outputs.map((output) => [output.name, output])).values()],
    parameters: withContentType(request.parameters, contentType),
  });
}

function suitsEveryDialect({ value }: NamedValue): boolean {
  return value.kind === "tensor" && value.dtype !== "string" && value.dtype !== "bfloat16";
}

/** Adds the configured content type, unless the caller sent one. */
function withContentType(
  parameters: Parameters | undefined,
  type: string | undefined,
): Parameters | undefined {
  return type ? new Map([["content_type", type], ...(parameters ?? NO_PARAMETERS)]) : parameters;
}

/** A server has no use for a loose parameter of a type that it cannot even read. */
function withoutUnreadable(request: InferRequest, { floats, json }: ParameterTypes): InferRequest {
  if (!request.hasLooseParameters) return request;
  const readable = [...(request.parameters ?? [])].filter(
    ([, value]) => (floats || typeof value !== "number") && (json || typeof value !== "object"),
  );
  return amend(request, { parameters: new Map(readable) });
}

function checkParameters(request: InferRequest, allowed: ParameterTypes): void {
  checkTypes(joinRequestParameters(request), "the request", allowed);
  for (const tensors of [request.inputs, request.outputs ?? []])
    for (const { name, parameters } of tensors)
      if (parameters) checkTypes(parameters, tensorLabel(name), allowed);
}

function checkTypes(
  parameters: Parameters,
  owner: string,
  { integers, unsigned, floats, json }: ParameterTypes,
): void {
  for (const [key, value] of parameters) {
    const [min, max] = unsigned?.includes(key) ? INTEGER_RANGE.uint64 : integers;
    if (typeof value === "object" && !json)
      throw invalid(
        `${parameterLabel(key, owner)} is a list or an object, which this upstream cannot read; the "dropParameters" setting leaves it out`,
      );
    if (typeof value === "number" && !floats)
      throw invalid(`${parameterLabel(key, owner)} is a float, which this upstream cannot read`);
    if (typeof value === "bigint" && (value < min || value > max))
      throw invalid(
        `${parameterLabel(key, owner)} is outside ${min} to ${max}, the integers that this upstream can read`,
      );
  }
}
