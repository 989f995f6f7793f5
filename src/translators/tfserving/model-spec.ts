import type { Feature } from "../../ir/backend.js";
import { type ModelRef, numericVersion, pinnedVersion } from "../../ir/call.js";
import { invalid, quote } from "../../ir/error.js";
import type { ModelMessage, ModelSpec } from "./wire.js";

export const SERVING_DEFAULT = "serving_default";
export const MODEL_SPEC_FEATURES: readonly Feature[] = ["methods", "versions", "labels"];

export function methodOf(signatureName: string | undefined): string | undefined {
  return !signatureName || signatureName === SERVING_DEFAULT ? undefined : signatureName;
}

export function int64Version(version: string): string {
  if (numericVersion(version) !== version)
    throw invalid(
      `version ${quote(version)} is not a TF Serving version, which is a whole number from 0 to 2^63-1`,
    );
  return version;
}

export function versionIn({ model_spec: spec }: ModelMessage): string | undefined {
  return pinnedVersion(spec?.version && String(spec.version.value));
}

export function decodeModelSpec(message: ModelMessage): ModelRef {
  const spec = message.model_spec;
  if (!spec?.name) throw invalid("the request names no model in model_spec.name");
  return {
    model: spec.name,
    version: versionIn(message),
    label: spec.version_label || undefined,
    method: methodOf(spec.signature_name),
  };
}

export function encodeModelSpec({ model, version, label, method }: ModelRef): ModelSpec {
  return version === undefined
    ? { name: model, version_label: label, signature_name: method }
    : { name: model, version: { value: int64Version(version) }, signature_name: method };
}

/** A reply states the version and the signature that the call resolved to. */
export function resolvedModelSpec(ref: ModelRef, servedVersion: string | undefined): ModelSpec {
  return encodeModelSpec({
    model: ref.model,
    version: numericVersion(servedVersion ?? ref.version),
    method: ref.method ?? SERVING_DEFAULT,
  });
}
