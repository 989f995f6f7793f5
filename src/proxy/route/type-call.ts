// Reads a call in the route's signature, once for all its targets. It names tensors and types JSON, and casts nothing.

import type { Feature } from "../../ir/backend.js";
import { type InferRequest, SEQUENCE_TENSORS } from "../../ir/call.js";
import { isFloat } from "../../ir/dtype.js";
import { invalid, quote, quoteAll } from "../../ir/error.js";
import { toTensor } from "../../ir/operations/to-tensor.js";
import { isNull } from "../../ir/payload.js";
import {
  DEFAULT_METHOD,
  isSameFunction,
  type Signature,
  selectSignature,
  type TensorSpec,
  withUnlisted,
} from "../../ir/signature.js";
import type { NamedValue } from "../../ir/value.js";
import { amend } from "../../support/amend.js";
import {
  bindInput,
  byGraphNames,
  type Input,
  isNumbers,
  noPlaceFor,
  placeInputs,
  refuseOtherTensor,
} from "../binding/bind-inputs.js";
import { bindOutputs, reachesIntoGraph } from "../binding/bind-outputs.js";
import { pairTensors } from "../binding/pair-tensors.js";
import { firstOfEachSide, type RouteSignature } from "./route-signature.js";

/** `carries` is that of the route's primary target. */
export function typeCall(
  request: InferRequest,
  signature: RouteSignature,
  carries: ReadonlySet<Feature>,
): InferRequest {
  const { ofFallback, ofLastReply, declaresInputs, metadata } = signature;
  const habits = metadata instanceof Error ? undefined : metadata.habits;
  const stated = withAllowances(signature, request.method);
  const specsOf = (listed: readonly TensorSpec[] = []): readonly TensorSpec[] =>
    withUnlisted(listed, stated.unlisted?.inputs, request.inputs);
  const isInGraph = reachesIntoGraph(request, stated, carries);
  const exactNames = isInGraph ? stated.inputs.length > 0 : request.knowsNames && habits?.holdsToNames;
  let typed = exactNames ? amend(request, { exactNames }) : request;
  if (namesDefaultMethod(request, metadata)) typed = amend(typed, { isDefaultMethod: true });
  if (!isInGraph) {
    refuseOtherTensor(typed, specsOf(stated.inputs), habits);
    // An extra input is dropped only where the server that the caller was written for is known to have dropped it too.
    const others = stated.takesOtherInputs
      ? "kept"
      : declaresInputs || habits?.ignoresOtherInputs
        ? "ignored"
        : "refused";
    const inputs =
      stated.inputs.length === 0
        ? typeByFallback(
            carries.has("plainJson") ? request.inputs.map(asWritten) : request.inputs,
            specsOf(ofFallback?.inputs),
          )
        : placeInputs(byGraphNames(request, stated.inputs), specsOf(stated.inputs), others).map(
            ([input, spec]) => (spec ? typeInput(input, spec) : input),
          );
    typed = amend(bindOutputs(typed, stated, false), {
      inputs,
      signature: ofLastReply && stated.outputs.length === 0 ? firstOfEachSide(stated, ofLastReply) : stated,
    });
  }
  refuseUntyped(typed, signature);
  return typed;
}

/** Whether the call's method is the model's default function, as far as the primary target's metadata shows. */
function namesDefaultMethod(
  { method, methodIsRequired = false }: InferRequest,
  metadata: RouteSignature["metadata"],
): boolean {
  if (method === undefined) return false;
  const named = metadata instanceof Error ? undefined : metadata.signatures.get(method);
  if (metadata instanceof Error || !named) return methodIsRequired;
  return isSameFunction(named, selectSignature(metadata));
}

/** The stated signature, with what the primary target allows beyond its metadata, which a declared one cannot say. */
function withAllowances({ stated, metadata }: RouteSignature, method: string | undefined): Signature {
  // While metadata cannot be had, a call keeps its place in a sequence, so that no stateless fallback answers it.
  if (metadata instanceof Error) return amend(stated, { unlisted: SEQUENCE_TENSORS });
  const own = selectSignature(metadata, method);
  if (!own) return stated;
  const inputs = withStringsAllowed(stated.inputs, own.inputs);
  const outputs = withStringsAllowed(stated.outputs, own.outputs);
  const isSame = inputs === stated.inputs && outputs === stated.outputs && own.unlisted === stated.unlisted;
  return isSame ? stated : amend(stated, { inputs, outputs, unlisted: own.unlisted });
}

/** A spec that repeats the target's own takes strings where that does. */
function withStringsAllowed(specs: readonly TensorSpec[], own: readonly TensorSpec[]): readonly TensorSpec[] {
  const allowing = own.filter(({ orStrings }) => orStrings);
  if (allowing.length === 0) return specs;
  return specs.map((spec) =>
    allowing.some(({ name, dtype }) => name === spec.name && dtype === spec.dtype)
      ? { ...spec, orStrings: true }
      : spec,
  );
}

function typeInput(input: NamedValue, spec: TensorSpec): Input {
  const { name, dtype } = spec;
  const { value } = input;
  // Numbers keep the dtype that they came in, for each target to cast by its own settings.
  if (dtype && isNumbers(value)) return input.name === name ? input : { ...input, name };
  // Each target takes or refuses a null by its own signature.
  if (isNull(value)) return { ...input, name };
  const typed = bindInput({ name: input.name || name, value }, spec, "round", true);
  const isRounded =
    (value.kind === "untyped" || value.kind === "json") && dtype && isFloat(dtype) && isNumbers(typed);
  return { ...input, name, value: typed, ...(isRounded && { json: value }) };
}

/** JSON for a target that takes it without dtypes, in the one that changes none of its values. */
function asWritten(input: NamedValue): NamedValue {
  const { name, value } = input;
  if (value.kind !== "untyped" || !value.ownDType) return input;
  return { ...input, value: value.read(name, value.ownDType(), "round") };
}

/** The upstream may not share the fallback's signature, so that supplies only the dtype or the name that an input lacks. */
function typeByFallback(inputs: readonly NamedValue[], specs: readonly TensorSpec[]): readonly Input[] {
  return pairTensors(inputs, specs).pairs.map(([input, spec]) => {
    const { name, value } = input;
    if (value.kind !== "untyped")
      return name === "" && spec && specs.length === 1 ? { ...input, name: spec.name } : input;
    if (value.usualDtype) return typeInput(input, { name, dtype: value.usualDtype });
    if (specs.length === 0) return input;
    if (!spec) throw noPlaceFor(input, specs);
    return typeInput(input, { ...spec, name: name || spec.name });
  });
}

export function isUntyped({ value }: NamedValue): boolean {
  return value.kind === "untyped";
}

/** JSON that no signature has typed can go no further. Names the nearest cause. */
function refuseUntyped({ inputs, method }: InferRequest, { info, metadata }: RouteSignature): void {
  const untyped = inputs.find(isUntyped);
  if (!untyped) return;
  if (metadata instanceof Error) throw metadata;
  if (!selectSignature(info, method) && info.signatures.size > 0) {
    const names = [...info.signatures.keys()].map((name) => name || DEFAULT_METHOD);
    throw invalid(
      `the model has no signature ${quote(method ?? DEFAULT_METHOD)}; its signatures are ${quoteAll(names)}`,
    );
  }
  toTensor(untyped);
}
