// What is kept in memory of a recorded call's inputs: enough to find it again, and to tell which is nearest.

import { createHash } from "node:crypto";
import { bytesOf } from "../../ir/bytes.js";
import { WIDTH } from "../../ir/dtype.js";
import { elementsOf } from "../../ir/elements.js";
import { withoutIndex } from "../../ir/names.js";
import { toTensor } from "../../ir/operations/to-tensor.js";
import { isNull } from "../../ir/payload.js";
import { elementCount, formatShape, type Tensor } from "../../ir/tensor.js";
import type { NamedValue } from "../../ir/value.js";
import { columnsOf } from "../../proxy/binding/split-or-join.js";

const SAMPLE_COUNT = 8;
/** So few bytes are no longer than their hash, and stand for themselves. */
const UNHASHED_BYTES = 32;

export interface Fingerprint {
  readonly name: string;
  /** Such as `float32 [1,3]`. */
  readonly form: string;
  readonly digest: string;
  /** A few evenly spaced numbers. */
  readonly samples: readonly number[];
}

/** Inputs in the one form that every protocol can give them: tensors, sorted by name. */
export function plainInputs(inputs: readonly NamedValue[]): NamedValue<Tensor>[] {
  return inputs
    .flatMap(columnsOf)
    .map((input) => ({ name: withoutIndex(input.name), value: toTensor(input) }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function fingerprintsOf(inputs: readonly NamedValue[]): Fingerprint[] {
  // As a tensor, a null would be the same as the text "null".
  const nulls = new Set(inputs.filter(({ value }) => isNull(value)).map(({ name }) => withoutIndex(name)));
  return plainInputs(inputs).map(({ name, value }) => {
    const form = nulls.has(name) ? "null" : `${value.dtype} ${formatShape(value.shape)}`;
    return { name, form, digest: digestOf(form, value), samples: samplesOf(value) };
  });
}

function digestOf(form: string, tensor: Tensor): string {
  if (tensor.dtype !== "string" && tensor.data.length <= UNHASHED_BYTES)
    return `${form} ${bytesOf(tensor.data).toString("base64")}`;
  const hash = createHash("sha256").update(form);
  for (const bytes of tensor.dtype === "string" ? tensor.data : [tensor.data])
    hash.update(`${bytes.length}:`).update(bytes);
  return hash.digest("base64");
}

/** The names of a call's files. Not every protocol has them. */
export function fileNamesOf(inputs: readonly NamedValue[]): (string | undefined)[] {
  const files = inputs
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap(({ value }) => (value.kind === "files" ? value.files : value.kind === "file" ? [value] : []));
  return files.map(({ fileName }) => fileName);
}

export function keyOf(prints: readonly Fingerprint[], targets: readonly string[] = []): string {
  return JSON.stringify([prints.map(({ name, digest }) => [name, digest]), targets]);
}

export function elementBytes(tensor: Tensor, index: number): Uint8Array {
  if (tensor.dtype === "string") return tensor.data[index] as Uint8Array;
  return tensor.data.subarray(index * WIDTH[tensor.dtype], (index + 1) * WIDTH[tensor.dtype]);
}

function samplesOf(tensor: Tensor): number[] {
  const { dtype } = tensor;
  if (dtype === "string") return [];
  const count = elementCount(tensor.shape);
  const length = Math.min(count, SAMPLE_COUNT);
  const samples: number[] = [];
  for (let step = 0; step < length; step++)
    samples.push(
      Number(elementsOf({ dtype, data: elementBytes(tensor, Math.floor((step * count) / length)) })[0]),
    );
  return samples;
}
