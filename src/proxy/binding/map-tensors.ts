// Applies a target's `inputs`, `outputs` and `constants` settings: to calls, to replies, and to the signature that callers see.

import { decodeImages } from "../../codecs/image/decode.js";
import { possibleImages } from "../../codecs/image/encoded.js";
import type { CallContext } from "../../ir/backend.js";
import type { InferRequest, InferResponse } from "../../ir/call.js";
import { FerryError, invalid, readingReply } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import { matchName, noSuchName } from "../../ir/names.js";
import type { CastMode } from "../../ir/operations/cast.js";
import { type Signature, type TensorSpec, withUnlisted } from "../../ir/signature.js";
import { inSlices } from "../../ir/slices/in-slices.js";
import { isRepeating } from "../../ir/slices/work.js";
import type { NamedValue } from "../../ir/value.js";
import { amend } from "../../support/amend.js";
import type { Eventually } from "../../support/eventually.js";
import { bindInput, firmDtype, isNumbers } from "./bind-inputs.js";
import { type CastBudget, castBudget } from "./cast-budget.js";
import {
  applyRule,
  type KeyedRule,
  ruleFor,
  specAfterRule,
  specBeforeRule,
  type TensorRule,
} from "./tensor-rule.js";

export interface TensorMapping {
  readonly inputs: readonly KeyedRule[];
  readonly outputs: readonly KeyedRule[];
  /** Inputs that the target needs and callers do not send. */
  readonly constants: readonly NamedValue[];
}

export interface MappingOptions extends TensorMapping {
  readonly cast: CastMode;
  readonly limits: Limits;
}

export function mapsNothing({ inputs, outputs, constants }: TensorMapping): boolean {
  return inputs.length + outputs.length + constants.length === 0;
}

/** The listed inputs, and the unlisted ones that a rule or a constant names. */
function inputsUnder({ inputs, constants }: TensorMapping, own: Signature): readonly TensorSpec[] {
  const named = [...inputs.map((keyed) => ({ name: targetName(keyed) })), ...constants];
  return withUnlisted(own.inputs, own.unlisted?.inputs, named);
}

/** A target's own signature, as callers see it through the rules. */
export function callerView(own: Signature, mapping: TensorMapping): Signature {
  if (mapsNothing(mapping)) return own;
  const open = inputsUnder(mapping, own).filter(
    (spec) => !mapping.constants.some(({ name }) => matchName(name, [spec], false)),
  );
  return {
    ...own,
    inputs: viewOf("input", open, mapping.inputs, specBeforeRule),
    outputs: viewOf("output", own.outputs, mapping.outputs, specAfterRule),
  };
}

/** A call that is bound to the callers' view of `own`, in the terms of `own` itself. */
export function mapRequest(
  request: InferRequest,
  own: Signature | undefined,
  mapping: MappingOptions,
  context: CallContext,
): Eventually<InferRequest> {
  return mapsNothing(mapping) ? request : applyMapping(request, own, mapping, context);
}

async function applyMapping(
  request: InferRequest,
  own: Signature | undefined,
  mapping: MappingOptions,
  context: CallContext,
): Promise<InferRequest> {
  const { inputs: rules, cast, limits } = mapping;
  const specs = own ? inputsUnder(mapping, own) : [];
  const budget = castBudget("call", limits);
  const spend: CastBudget = (named, dtype) => {
    if (!isRepeating()) budget(named, dtype);
  };

  /** A rule or a constant may leave a dtype or kind other than the target's. */
  function finish(input: NamedValue, spec: TensorSpec | undefined): NamedValue {
    if (!spec && specs.length > 0) throw invalid(noSuchName("input", input.name, specs));
    const dtype = isNumbers(input.value) ? firmDtype(spec) : spec?.dtype;
    spend(input, dtype);
    return spec
      ? { ...input, name: spec.name, value: bindInput(input, { ...spec, dtype }, cast, true) }
      : input;
  }

  async function mapInput(input: NamedValue): Promise<NamedValue> {
    const keyed = ruleFor(input.name, rules);
    if (!keyed) return input;
    const { rule } = keyed;
    const spec = matchName(targetName(keyed), specs, rules.length === 1);
    const images = rule.image && possibleImages(input);
    const wanted = {
      shape: spec && specBeforeRule(spec, rule).shape,
      dtype: rule.dtype ?? spec?.dtype,
      limits,
    };
    const value =
      rule.image && images
        ? await decodeImages(input.name, images, rule.image, wanted, context)
        : input.value;
    return inSlices(context, () =>
      finish(
        { ...input, name: targetName(keyed), value: applyRule({ ...input, value }, rule, cast, spend) },
        spec,
      ),
    );
  }

  function rename<T extends { readonly name: string }>(output: T): T {
    const keyed = matchName(output.name, mapping.outputs, false);
    return keyed ? { ...output, name: targetName(keyed) } : output;
  }

  const constants = mapping.constants.map((constant) =>
    finish(constant, matchName(constant.name, specs, false)),
  );
  return amend(request, {
    inputs: [...(await Promise.all(request.inputs.map(mapInput))), ...constants],
    outputs: request.outputs?.map(rename),
    // Only the names of the route's signature still hold past the rules.
    signature: request.signature && {
      inputs: [],
      keyedInputs: request.signature.keyedInputs,
      outputs: request.signature.outputs.map(({ name }) => rename({ name })),
    },
  });
}

/** The reply to `mapRequest(request)`, in the callers' terms. */
export function mapReply(
  response: InferResponse,
  request: InferRequest,
  own: Signature | undefined,
  mapping: MappingOptions,
): InferResponse {
  const { outputs: rules, cast, limits } = mapping;
  if (rules.length === 0) return response;
  const spend = castBudget("reply", limits);
  // A reply that was asked for by name comes under the names asked for.
  const byTarget = request.outputs?.length
    ? new Map(rules.map((keyed) => [targetName(keyed), keyed]))
    : rulesByTarget("output", rules, own?.outputs.length ? own.outputs : response.outputs);
  const outputs = response.outputs.flatMap((output) => {
    const keyed = byTarget.get(output.name);
    if (!keyed) return isHidden(output.name, rules) ? [] : [output];
    return [
      { ...output, name: keyed.name, value: readingReply(() => applyRule(output, keyed.rule, cast, spend)) },
    ];
  });
  return { ...response, outputs };
}

export function targetName({ name, rule }: KeyedRule): string {
  return rule.name ?? name;
}

/** A tensor of the target whose name a rule has given to another. */
function isHidden(name: string, rules: readonly KeyedRule[]): boolean {
  return rules.some((keyed) => keyed.name === name);
}

/** A rule that meets no tensor is an error: passing over it would leave data silently unconverted. */
function rulesByTarget(
  side: "input" | "output",
  rules: readonly KeyedRule[],
  tensors: readonly TensorSpec[],
): Map<string, KeyedRule> {
  return new Map(
    rules.map((keyed) => {
      const tensor = matchName(targetName(keyed), tensors, rules.length === 1);
      if (tensor) return [tensor.name, keyed];
      const message = `the "${side}s" setting does not fit its target: ${noSuchName(side, targetName(keyed), tensors)}`;
      throw new FerryError("FAILED_PRECONDITION", message, { fault: "sidecar" });
    }),
  );
}

function viewOf(
  side: "input" | "output",
  specs: readonly TensorSpec[],
  rules: readonly KeyedRule[],
  through: (spec: TensorSpec, rule: TensorRule) => TensorSpec,
): TensorSpec[] {
  if (specs.length === 0) return [];
  const byTarget = rulesByTarget(side, rules, specs);
  return specs.flatMap((spec) => {
    const keyed = byTarget.get(spec.name);
    if (keyed)
      return [{ ...through(spec, keyed.rule), name: keyed.name, ...(spec.nameless && { nameless: false }) }];
    return isHidden(spec.name, rules) ? [] : [spec];
  });
}
