import { asStrings, encodedImages, fitsImages, possibleImages } from "../../codecs/image/encoded.js";
import type { InferRequest } from "../../ir/call.js";
import { isFloat } from "../../ir/dtype.js";
import { invalid, quote, quoteAll, tensorLabel } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import {
  matchGraphName,
  matchName,
  noSuchName,
  noSuchNameUnlessMapped,
  withoutIndex,
} from "../../ir/names.js";
import type { CastMode } from "../../ir/operations/cast.js";
import { toTensor } from "../../ir/operations/to-tensor.js";
import { isNull } from "../../ir/payload.js";
import type { ServerHabits, TensorSpec } from "../../ir/signature.js";
import type { NamedValue, Value } from "../../ir/value.js";
import { bindValue, typeValue } from "./bind-value.js";
import { castBudget } from "./cast-budget.js";
import { pairTensors } from "./pair-tensors.js";
import { joins, splitOrJoin } from "./split-or-join.js";
import { type KeyedRule, ruleFor } from "./tensor-rule.js";

/** Floats that the route has read from JSON keep that JSON, which is what the caller sent. */
export interface Input extends NamedValue {
  readonly json?: Value;
}

export interface InputBinding {
  readonly cast: CastMode;
  readonly limits: Limits;
  /** Strings for a numeric input go on as they are, for something further along to decode as images. */
  readonly keepsImages: boolean;
  /** The inputs of the route's signature. They stand in where the target states no dtype. */
  readonly ofRoute?: readonly TensorSpec[];
  readonly rules?: readonly KeyedRule[];
  readonly takesOtherInputs?: boolean;
}

/** Gives each input the name, kind and dtype of its place among `specs`, or refuses the call. Each is cast once. */
export function bindInputs(
  inputs: readonly Input[],
  specs: readonly TensorSpec[],
  how: InputBinding,
): NamedValue[] {
  const { ofRoute = [], rules = [], limits } = how;
  const spend = castBudget("call", limits);
  // Values that become one table or document have no dtypes there to be cast to.
  const given = joins(inputs, specs) ? bindInputs(inputs, [], how) : inputs;
  return placeInputs(given, specs, how.takesOtherInputs ? "kept" : "refused").map(([input, own]) => {
    const { json } = input;
    const shown = ofRoute.find(({ name }) => name === input.name);
    const name = own?.name ?? input.name;
    const rule = ruleFor(name, rules)?.rule;
    const hasDtype = !json && isNumbers(input.value);
    const signed = hasDtype ? (firmDtype(own) ?? firmDtype(shown)) : (own?.dtype ?? shown?.dtype);
    const stated = (rule?.columns ? undefined : rule?.dtype) ?? signed;
    const dtype = stated ?? (json && input.value.kind === "tensor" ? input.value.dtype : undefined);
    const spec = own && own.dtype === dtype ? own : { ...(own ?? shown), name, dtype };
    const sent = json && needsRereading(input.value, spec, how.cast) ? json : input.value;
    // Where the route takes a document, null is one too, and a string input gets its text.
    const isDocument = isNull(sent) && shown?.kind === "json" && dtype === "string" && !spec.nullable;
    const value = isDocument ? toTensor({ name, value: sent }) : sent;
    spend({ name, value }, dtype);
    // What the route's signature refuses is refused by every target, even one with room for it.
    if (shown && firmDtype(shown) && shown.dtype !== dtype && isNumbers(value))
      typeValue(input, shown, "round");
    const keepsImages = how.keepsImages || rule?.image !== undefined;
    const bound = bindInput({ name: input.name || name, value }, spec, how.cast, keepsImages);
    const { parameters, unbatched } = input;
    return parameters || unbatched ? { name, value: bound, parameters, unbatched } : { name, value: bound };
  });
}

/** The dtype that numbers must be cast to. */
export function firmDtype(spec: TensorSpec | undefined): TensorSpec["dtype"] {
  return spec?.anyDtype ? undefined : spec?.dtype;
}

/** A call's inputs, each under the key of the tensor that has its name in the graph. */
export function byGraphNames(
  { inputs, graphNames }: InferRequest,
  specs: readonly TensorSpec[],
): readonly Input[] {
  if (!graphNames) return inputs;
  return inputs.map((input) => ({ ...input, name: matchGraphName(input.name, specs)?.name ?? input.name }));
}

/** A lone input finds a lone input of any name, unless its own name is known to mean some other tensor. */
export function refuseOtherTensor(
  { inputs, exactNames }: InferRequest,
  specs: readonly TensorSpec[],
  { innerNames = [] }: ServerHabits = {},
): void {
  const name = inputs.length === 1 ? (inputs[0] as NamedValue).name : "";
  if (name === "" || specs.length === 0 || matchName(name, specs, false)) return;
  const node = withoutIndex(name);
  if (exactNames || innerNames.some((inner) => withoutIndex(inner) === node))
    throw invalid(noSuchNameUnlessMapped("input", name, specs));
}

/** What becomes of an input that has no place. Only one that is `ignorable` can be ignored. */
export type OtherInputs = "refused" | "kept" | "ignored";

export function noPlaceFor({ name, value }: NamedValue, specs: readonly TensorSpec[]): Error {
  const problem = noSuchName("input", name, specs);
  const isIgnorable = value.kind === "untyped" && value.ignorable;
  return invalid(
    isIgnorable
      ? `${problem}; list them under the route's signature: { inputs: ... } to have others ignored`
      : problem,
  );
}

/** Each input with its place among `specs`. With no specs, the inputs stay as they are. */
export function placeInputs(
  inputs: readonly Input[],
  specs: readonly TensorSpec[],
  others: OtherInputs,
): [Input, TensorSpec | undefined][] {
  if (specs.length === 0) return inputs.map((input) => [input, undefined]);
  const { pairs, unpaired } = pairTensors(splitOrJoin(inputs, specs), specs);
  const placed = pairs.filter(([input, spec]) => {
    const { name, value } = input;
    if (spec || (others === "ignored" && value.kind === "untyped" && value.ignorable)) return spec;
    if (others === "kept" && name !== "" && value.kind !== "untyped") return true;
    // No value, for an input that the model does not have, is as good as none.
    if (name !== "" && isNull(value)) return false;
    throw noPlaceFor(input, specs);
  });
  refuseRepeatedInput(placed.map(([input, spec]) => spec ?? input));
  if (unpaired.length === 0) return placed;
  const namesOf = (list: readonly TensorSpec[]): string => quoteAll(list.map(({ name }) => name));
  throw invalid(`the call lacks input ${namesOf(unpaired)}; the inputs are ${namesOf(specs)}`);
}

export function refuseRepeatedInput(inputs: readonly { readonly name: string }[]): void {
  if (inputs.length < 2) return;
  const seen = new Set<string>();
  for (const { name } of inputs) {
    if (seen.has(name)) throw invalid(`input ${quote(name)} is given twice`);
    seen.add(name);
  }
}

/**
 * `bindValue`, but strings are kept for a target that converts them itself. Encoded images are kept for a decoder, or
 * refused with the setting that decodes them.
 */
export function bindInput(input: NamedValue, spec: TensorSpec, cast: CastMode, keepsImages: boolean): Value {
  try {
    return bindValue(input, spec, cast);
  } catch (error) {
    const strings = spec.orStrings && asStrings(input);
    if (strings) return strings;
    const images = keepsImages && fitsImages(spec) ? possibleImages(input) : encodedImages(input);
    if (!images) throw error;
    if (keepsImages) return images;
    throw invalid(
      `${tensorLabel(input.name)} holds encoded images, but ${spec.dtype} is expected; the "image" rule of that input decodes them`,
    );
  }
}

/** The route has rounded the JSON to its own dtype, which will not do for another dtype or for an exact cast. */
function needsRereading(typed: Value, { dtype }: TensorSpec, cast: CastMode): boolean {
  return (
    cast === "exact" ||
    (dtype !== undefined && isFloat(dtype) && !(typed.kind === "tensor" && typed.dtype === dtype))
  );
}

export function isNumbers(value: Value): boolean {
  const tensor = value.kind === "series" ? value.values : value;
  return tensor.kind === "tensor" && tensor.dtype !== "string";
}
