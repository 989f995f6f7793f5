// For callers whose protocol has only tensors, where an output that has no value is one that is not there.
import type { Backend } from "../../ir/backend.js";
import type { InferRequest, InferResponse } from "../../ir/call.js";
import { FerryError, quote } from "../../ir/error.js";
import { isNull } from "../../ir/payload.js";
import { amend } from "../../support/amend.js";

/** A null that is the whole reply stays: it is a document like any other. */
export function withoutNullOutputs(inner: Backend): Backend {
  return {
    ...inner,
    infer: (request, context) =>
      inner.infer(request, context).then((response) => withoutNulls(response, request)),
  };
}

function withoutNulls(response: InferResponse, request: InferRequest): InferResponse {
  const { outputs, keyed } = response;
  const first = (keyed || outputs.length > 1) && outputs.find(({ value }) => isNull(value));
  if (!first) return response;
  const others = outputs.filter(({ value }) => !isNull(value));
  if (others.length > 0 && !request.outputs?.length) return amend(response, { outputs: others });
  const message = `output ${quote(first.name)} is null, which no tensor can hold`;
  throw new FerryError("FAILED_PRECONDITION", message, { fault: "upstream", sent: true });
}
