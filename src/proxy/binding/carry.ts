// A bound call in the form that its endpoint's protocol can carry, and the reply back under the names asked for.
import type { Feature } from "../../ir/backend.js";
import type { InferRequest, InferResponse } from "../../ir/call.js";
import { readingReply } from "../../ir/error.js";
import { limitCount, MAX_TENSORS } from "../../ir/item-count.js";
import { withoutIndex } from "../../ir/names.js";
import { toTensor } from "../../ir/operations/to-tensor.js";
import type { Signature } from "../../ir/signature.js";
import type { NamedValue } from "../../ir/value.js";
import { amend } from "../../support/amend.js";
import { refuseRepeatedInput } from "./bind-inputs.js";
import { columnsOf } from "./split-or-join.js";

/** Its requested outputs stay in order, one for one. */
export function carriedRequest(request: InferRequest, carries: ReadonlySet<Feature>): InferRequest {
  if (!request.graphNames && request.inputs.every(isNamedTensor)) {
    refuseRepeatedInput(request.inputs);
    return request;
  }
  const plainNames = request.graphNames && !carries.has("graphNames");
  const spell = (name: string): string => (plainNames ? withoutIndex(name) : name);
  const split = !carries.has("payloads") && request.inputs.some(({ value }) => value.kind === "table");
  const inputs = (split ? request.inputs.flatMap(columnsOf) : request.inputs).map((input) => ({
    ...input,
    name: spell(input.name) || "input",
    value: carries.has("payloads") && input.value.kind !== "untyped" ? input.value : toTensor(input),
  }));
  refuseRepeatedInput(inputs);
  return amend(request, {
    inputs,
    outputs: request.outputs?.map((output) => ({ ...output, name: spell(output.name) })),
    graphNames: request.graphNames && !plainNames,
  });
}

/** Every protocol carries this as it is. */
function isNamedTensor({ name, value }: NamedValue): boolean {
  return name !== "" && value.kind === "tensor";
}

/** The reply to `sent`, with each output under the names that `asked` has for it. */
export function replyAsAsked(
  response: InferResponse,
  asked: InferRequest,
  sent: InferRequest,
  own: Signature | undefined,
): InferResponse {
  readingReply(() => limitCount("it", response.outputs.length, "outputs", MAX_TENSORS));
  const isRespelled = asked.outputs?.some(({ name }, index) => name !== sent.outputs?.[index]?.name);
  if (!isRespelled && response.outputs.every(({ name }) => name !== "")) return response;
  const outputs = response.outputs.map((output) => named(output, own));
  return {
    ...response,
    outputs: isRespelled ? outputs.flatMap((output) => underAskedNames(output, asked, sent)) : outputs,
  };
}

/** A session answers a repeated fetch twice, but every other server refuses it. */
export function withoutRepeatedOutputs(request: InferRequest): InferRequest {
  const { outputs = [] } = request;
  if (outputs.length < 2) return request;
  return { ...request, outputs: [...new Map(outputs.map((output) => [output.name, output])).values()] };
}

function named(output: NamedValue, signature: Signature | undefined): NamedValue {
  if (output.name !== "") return output;
  return { ...output, name: (signature?.outputs.length === 1 && signature.outputs[0]?.name) || "output" };
}

/** An output under each name that it was asked for by, or else under its own. */
function underAskedNames(output: NamedValue, asked: InferRequest, sent: InferRequest): NamedValue[] {
  const names = new Set(
    asked.outputs?.filter((_, index) => sent.outputs?.[index]?.name === output.name).map(({ name }) => name),
  );
  return names.size === 0 ? [output] : [...names].map((name) => ({ ...output, name }));
}
