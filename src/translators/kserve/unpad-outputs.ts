import type { InferResponse } from "../../ir/call.js";
import type { Signature } from "../../ir/signature.js";

/** MLServer's codecs give a vector as [N,1] and a scalar as [1]. Only the signature tells those from a real axis of size 1. */
export function unpadOutputs(response: InferResponse, signature: Signature | undefined): InferResponse {
  const outputs = response.outputs.map((output) => {
    const { name, value } = output;
    const rank = signature?.outputs.find((spec) => spec.name === name)?.shape?.length;
    if (value.kind !== "tensor" || rank === undefined || rank > 1) return output;
    const padded = value.shape.length === rank + 1 && value.shape[rank] === 1;
    return padded ? { ...output, value: { ...value, shape: value.shape.slice(0, rank) } } : output;
  });
  return { ...response, outputs };
}
