// The content of a call, which has the same form in a request and in a response.
import { invalid, quote, unsupported } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import { matchName } from "../../ir/names.js";
import type { TensorSpec } from "../../ir/signature.js";
import type { Tensor } from "../../ir/tensor.js";
import { toTensor } from "../../ir/to-tensor.js";
import type { NamedValue } from "../../ir/value.js";
import { decodeNDArray, encodeNDArray } from "./tensor.js";
import type { Content, NDArray, Part } from "./wire.js";

type Tensors = readonly NamedValue<Tensor>[];

export function encodeContent(values: readonly NamedValue[], keyed: boolean | undefined): Content {
  const parts = values.map(
    (named) => [named.name, { ndarray: encodeNDArray(named.name, toTensor(named)) }] as const,
  );
  const lone = parts.length === 1 && !keyed ? parts[0] : undefined;
  return lone ? lone[1] : { multipart: { fields: Object.fromEntries(parts) } };
}

export function decodeContent(message: Content, limits: Limits): { values: Tensors; keyed: boolean } {
  if (!message.multipart) {
    const array = requireNDArray("the message", message.content, message);
    return { values: [{ name: "", value: decodeNDArray("", array, limits) }], keyed: false };
  }
  const values = Object.entries(message.multipart.fields).map(([name, part]) => {
    const array = requireNDArray(`part ${quote(name)}`, part?.representation, part);
    return { name, value: decodeNDArray(name, array, limits) };
  });
  return { values, keyed: true };
}

function requireNDArray(what: string, kind: string | undefined, part: Part | null): NDArray {
  if (part?.ndarray) return part.ndarray;
  if (!kind) throw invalid(`${what} has no content`);
  throw unsupported(`${what} holds ${quote(kind)}; only "ndarray", alone or in a "multipart", is translated`);
}

export function isScalar({ value }: NamedValue<Tensor>): boolean {
  return value.shape.length === 0;
}

/** One value without a shape is how BentoML writes a scalar, and how its callers may write a list of one. */
export function settleScalars(values: Tensors, specs: readonly TensorSpec[] = []): Tensors {
  return values.map((named) =>
    isScalar(named) && matchName(named.name, specs, values.length === 1)?.shape?.length
      ? { ...named, value: { ...named.value, shape: [1] } }
      : named,
  );
}
