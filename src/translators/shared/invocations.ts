// `/invocations` is SageMaker's path and MLflow's, and names no model. This file finds the model and the dialect.

import { z } from "zod";
import { isNumber, isValue } from "../../codecs/csv/number.js";
import { isNumbered, readRows } from "../../codecs/csv/read.js";
import type { Body } from "../../codecs/form/form-data.js";
import { parseJson } from "../../codecs/json/node.js";
import { csvText } from "../../codecs/plain/csv-body.js";
import { essenceOf, isJsonType } from "../../codecs/plain/read-inputs.js";
import { type CallContext, knownSignature } from "../../ir/backend.js";
import type { CallHeaders, ModelRef } from "../../ir/call.js";
import { invalid, quote, quoteAll } from "../../ir/error.js";
import { chargedBriefly } from "../../ir/memory/charge.js";
import { inAnyCase } from "../../ir/names.js";
import type { TensorSpec } from "../../ir/signature.js";
import { queryOf } from "../../transport/http/match.js";
import type { RuleRequest, Services } from "../translator.js";
import { MLFLOW_KEYS, PARQUET } from "./mlflow-body.js";
import { isModelPath } from "./models.js";

const DIALECTS = ["sagemaker", "mlflow"] as const;
export type Dialect = (typeof DIALECTS)[number];

export const INVOCATIONS_SETTINGS = {
  invocations: z
    .enum(DIALECTS)
    .optional()
    .describe("Whose bodies /invocations and SageMaker's other paths get. Unless set, each body shows it."),
  invocationsModel: z
    .string()
    .min(1)
    .optional()
    .describe("The model of a call to /invocations that names none. Unless set, the only model."),
};

function settingsOf(services: Services, ref: ModelRef): z.output<z.ZodObject<typeof INVOCATIONS_SETTINGS>> {
  return services.settingsFor(ref);
}

export const TARGET_MODEL = "x-amzn-sagemaker-target-model";

/** The model that a call to `/invocations` names, or else the only one. */
export async function invokedModel(
  services: Services,
  query: string | undefined,
  context: CallContext,
): Promise<ModelRef> {
  const named = context.headers[TARGET_MODEL]?.toString() || new URLSearchParams(query).get("model_name");
  if (named) return { model: named, picksModel: true };
  const { invocationsModel } = settingsOf(services, { model: "" });
  if (invocationsModel) return { model: invocationsModel };
  const { names, isComplete } = await services.modelNames(context);
  if (isComplete && names.length === 1) return { model: names[0] as string };
  const problem = !isComplete
    ? "the upstream cannot be asked for its models"
    : names.length === 0
      ? "the upstream lists none"
      : `the models are ${quoteAll(names)}`;
  throw invalid(
    `/invocations names no model, and ${problem}; name one with the setting "invocationsModel", with ?model_name=, or in X-Amzn-SageMaker-Target-Model`,
  );
}

/** The model of a request that an upstream of this dialect is to get as it came. It is the judge of any body. */
export async function relayedModel(
  dialect: Dialect,
  { path }: RuleRequest,
  services: Services,
  context: CallContext,
): Promise<ModelRef | undefined> {
  if (await isModelPath(services, "/invocations", context)) return undefined;
  const ref = await invokedModel(services, queryOf(path), context);
  return isSetOtherwise(services, ref, dialect) ? undefined : ref;
}

export function isSetOtherwise(services: Services, ref: ModelRef, dialect: Dialect): boolean {
  return (settingsOf(services, ref).invocations ?? dialect) !== dialect;
}

export function bodyOf(data: Uint8Array, headers: CallHeaders): Body {
  return { data, mediaType: headers["content-type"]?.toString() };
}

export async function dialectOf(
  services: Services,
  ref: ModelRef,
  body: Body,
  context: CallContext,
): Promise<Dialect> {
  // A stand-in answers as the upstream that was to get the call would have.
  const ofUpstream =
    context.detour && DIALECTS.find((each) => context.relaySchemes?.includes(`${each}+http`));
  const known = settingsOf(services, ref).invocations ?? ofUpstream;
  if (known) return known;
  const type = essenceOf(body.mediaType);
  if (type === PARQUET) return "mlflow";
  if (type !== "text/csv") return hasMlflowKey(body) ? "mlflow" : "sagemaker";
  const { inputs = [] } = (await knownSignature(services.backend, ref, context)) ?? {};
  return chargedBriefly(context, () => hasHeader(csvText(body.data), inputs)) ? "mlflow" : "sagemaker";
}

function hasMlflowKey({ data, mediaType }: Body): boolean {
  if (!/^(?:\ufeff)?\s*\{/.test(Buffer.from(data.subarray(0, 256)).toString())) return false;
  try {
    const fields = parseJson(data).fields("the body");
    return MLFLOW_KEYS.some((key) => fields.has(key));
  } catch (error) {
    if (isJsonType(mediaType)) throw error;
    return false;
  }
}

/** MLflow's first line is always a header, and SageMaker's never. A wrong guess would lose a row, or add one. */
function hasHeader(text: string, specs: readonly TensorSpec[]): boolean {
  const [first, second] = readRows(text, 1000).rows;
  if (!first) return false;
  const { cells } = first;
  const unknowable = (): Error =>
    invalid(
      `line ${first.line}, which begins with ${quote(cells[0] as string)}, may be a header or a row; set "invocations: mlflow" if it is a header, or "invocations: sagemaker" if it is a row`,
    );
  if (second && cells.length > 1 && isNumbered(cells)) throw unknowable();
  if (cells.some(isNumber)) return false;
  if (cells.some((cell) => inAnyCase(cell, specs))) return true;
  if (cells.every(isValue)) return false;
  const [lone, other] = specs;
  if (other || lone?.kind === "table" || (lone?.dtype ?? "string") !== "string") return true;
  if (lone?.dtype === "string" || !second) return false;
  if (second.cells.some(isNumber)) return true;
  throw unknowable();
}
