// Triton's classification extension. It is worked out here, so that it serves any backend.

import { parameterLabel } from "../../codecs/call-parameters.js";
import { type CallContext, knownSignature } from "../../ir/backend.js";
import type { InferRequest, InferResponse, RequestedOutput } from "../../ir/call.js";
import { isFloat } from "../../ir/dtype.js";
import { type ElementArray, elementsOf } from "../../ir/elements.js";
import { invalid, tensorLabel, tooLarge } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import { charge, charged, ITEM_BYTES } from "../../ir/memory/charge.js";
import { matchName } from "../../ir/names.js";
import { toTensor } from "../../ir/operations/to-tensor.js";
import type { TensorSpec } from "../../ir/signature.js";
import { elementCount, stringTensor, type Tensor } from "../../ir/tensor.js";
import type { NamedValue } from "../../ir/value.js";
import type { Services } from "../translator.js";
import { settingsOf } from "./settings.js";

const CLASSIFICATION = "classification";
/** Roughly what the object that holds one class takes, beside its text. */
const CLASS_OVERHEAD_BYTES = 100;

interface Ranking {
  readonly classCount: number;
  readonly spec?: TensorSpec;
  readonly labels?: readonly string[];
}

/** Calls the backend, then turns each output that was asked for with `classification` into its top classes. */
export function inferClassified(
  services: Services,
  request: InferRequest,
  context: CallContext,
): Promise<InferResponse> {
  const mayAsk = request.outputs?.some(({ parameters }) => parameters?.has(CLASSIFICATION));
  return mayAsk ? inferAndClassify(services, request, context) : services.backend.infer(request, context);
}

async function inferAndClassify(
  services: Services,
  request: InferRequest,
  context: CallContext,
): Promise<InferResponse> {
  const { backend, limits } = services;
  const asked = request.outputs ?? [];
  const classCounts = asked.map(classCountOf);
  const response = await backend.infer({ ...request, outputs: asked.map(withoutClassification) }, context);
  if (!classCounts.some(Boolean)) return response;
  const specs = (await knownSignature(backend, request, context))?.outputs ?? [];
  const labels = new Map(Object.entries(settingsOf(services, request).kserveClassLabels ?? {}));
  const total = { sizeBytes: 0 };
  // The backend answers in the order asked, so one output can be had both as scores and as classes.
  const outputs = response.outputs.map((output, index) => {
    const classCount = classCounts[index];
    if (!classCount) return output;
    const spec = matchName(output.name, specs, asked.length === 1);
    const ranking = { classCount, spec, labels: labels.get(spec?.name ?? output.name) };
    return { name: output.name, value: charged(context, () => classify(output, ranking, total, limits)) };
  });
  return { ...response, outputs };
}

/** 0 asks for the tensor itself. */
function classCountOf({ name, parameters }: RequestedOutput): number {
  const count = parameters?.get(CLASSIFICATION) ?? 0n;
  if (typeof count !== "bigint" || count < 0n)
    throw invalid(`${parameterLabel(CLASSIFICATION, tensorLabel(name))} must be a number of classes`);
  return Number(count);
}

function withoutClassification({ name, parameters }: RequestedOutput): RequestedOutput {
  const kept = new Map(parameters);
  kept.delete(CLASSIFICATION);
  return { name, parameters: kept.size > 0 ? kept : undefined };
}

/** `total` runs over all the outputs of a reply. */
function classify(
  output: NamedValue,
  { classCount, spec, labels }: Ranking,
  total: { sizeBytes: number },
  limits: Limits,
): Tensor {
  const { name } = output;
  const tensor = toTensor(output);
  if (tensor.dtype === "string" || tensor.dtype === "bool")
    throw invalid(
      `${tensorLabel(name)} is ${tensor.dtype}, so it has no scores for "classification" to rank`,
    );
  // Triton ranks each row of a model that batches, whose first axis is open, and otherwise the whole tensor.
  const firstDim = spec?.shape?.[0];
  const batched = tensor.shape.length > 1 && !(typeof firstDim === "number" && firstDim >= 0);
  const batch = tensor.shape.slice(0, batched ? 1 : 0);
  const width = elementCount(tensor.shape.slice(batch.length));
  const kept = Math.min(classCount, width);
  const scores = elementsOf(tensor);
  // The order of one row, and the room that sorting it takes.
  charge(width * 16);
  const classes: Uint8Array[] = [];
  for (let start = 0; start < scores.length; start += width) {
    const row = scores.subarray(start, start + width);
    for (const index of highestFirst(row).subarray(0, kept)) {
      const score = isFloat(tensor.dtype) ? sixDecimals(Number(row[index])) : row[index];
      const label = labels?.[index];
      const text = Buffer.from(`${score}:${index}${label ? `:${label}` : ""}`);
      total.sizeBytes += text.length + CLASS_OVERHEAD_BYTES;
      if (total.sizeBytes > limits.maxMessageBytes)
        throw tooLarge(`the classification of ${tensorLabel(name)}`, limits.maxMessageBytes);
      charge(text.length + ITEM_BYTES);
      classes.push(text);
    }
  }
  return stringTensor(name, [...batch, kept], classes);
}

/** Equal scores keep their order, and NaN comes last. */
function highestFirst(scores: ElementArray): Uint32Array {
  return new Uint32Array(scores.length)
    .map((_, index) => index)
    .sort((first, second) => {
      const a = scores[first] as number | bigint;
      const b = scores[second] as number | bigint;
      return Number(a < b) - Number(a > b) || Number(Number.isNaN(a)) - Number(Number.isNaN(b));
    });
}

/** C's `%f`. `toFixed` differs in zero's sign, in using an exponent from 1e21, and in rounding ties up, not to even. */
function sixDecimals(value: number): string {
  if (Number.isNaN(value)) return "nan";
  if (value < 0 || Object.is(value, -0)) return `-${sixDecimals(-value)}`;
  if (value === Number.POSITIVE_INFINITY) return "inf";
  if (value >= 1e21) return `${BigInt(value)}.000000`;
  // The ties are the odd multiples of 1/128, which end in 25 or 75 by turns.
  return (value * 128) % 4 === 1 ? value.toFixed(7).slice(0, -1) : value.toFixed(6);
}
