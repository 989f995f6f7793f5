// A target as its route sees it: its calls, metadata and status, all in the callers' names.

import type { CallContext, Feature } from "../../ir/backend.js";
import type { ModelRef } from "../../ir/call.js";
import { type ErrorCode, toFerryError } from "../../ir/error.js";
import { type ModelInfo, signatureKey, withSignatures } from "../../ir/signature.js";
import type { RelayUpstream } from "../relay/upstream.js";
import type { CachedBackend } from "../target/metadata-cache.js";
import { type Beneath, type Binding, type BindingOptions, bindCall, lacksMethod } from "./bind-call.js";
import { behindHooks } from "./hooks.js";
import { mapInfo, mapRef, mapStatus } from "./map-ref.js";
import { callerView, mapsNothing } from "./map-tensors.js";
import { carriedRef } from "./refuse-uncarried.js";

/** An upstream or an embedded model, as its route sees it: in the callers' names. */
export interface Target extends CachedBackend {
  readonly carries: ReadonlySet<Feature>;
  readonly options: BindingOptions;
  /** How it takes calls that are not bound at all, if its protocol can be relayed. */
  readonly relay?: RelayUpstream;
  /** Whether the call pins no version, or one that this target's settings map. */
  coversVersion(ref: ModelRef): boolean;
  /** Whether the target is known not to have the version, label or method that the call pins. */
  lacksPin(ref: ModelRef, context: CallContext): Promise<boolean>;
  /** Whether the model has a version 0, or the settings map one. Undefined where only the call itself can find out. */
  hasVersionZero(ref: ModelRef, context: CallContext): Promise<boolean | undefined>;
}

/** How servers answer a request for the metadata of a version or label that they do not have. */
const NO_SUCH_PIN: ReadonlySet<ErrorCode> = new Set(["NOT_FOUND", "INVALID_ARGUMENT", "FAILED_PRECONDITION"]);

export function withBinding(inner: Beneath, options: BindingOptions): Target {
  const who = options.role === "embedded" ? "embedded model" : options.role;
  const binding = { ...options, inner, who };
  return {
    carries: inner.carries,
    options,
    relay: options.relay,
    infer: (request, context) => bindCall(binding, request, context),
    describe: async (ref, context) =>
      shown(binding, await inner.describe(ownRef(binding, ref), context), ref),
    atHand: (ref, context) => atHand(binding, ref, context),
    status: async (ref, context) =>
      mapStatus(await inner.status(ownRef(binding, ref), context), ref, options),
    list: inner.list,
    refresh: async (ref, context) => inner.refresh(ownRef(binding, ref), context),
    coversVersion: ({ version, label = version }) => label === undefined || options.versions.has(label),
    lacksPin: (ref, context) => lacksPin(binding, ref, context),
    hasVersionZero: (ref, context) => hasVersionZero(binding, ref, context),
  };
}

function atHand(binding: Binding, ref: ModelRef, context: CallContext): ModelInfo | undefined {
  try {
    const info = binding.inner.atHand(ownRef(binding, ref), context);
    return info && shown(binding, info, ref);
  } catch {
    // `describe` reports it.
    return undefined;
  }
}

/** A target's own metadata, as its route sees it. */
function shown(binding: Binding, ownInfo: ModelInfo, ref: ModelRef): ModelInfo {
  const { hooks } = binding;
  const info = mapInfo(ownInfo, ref, binding);
  if (!hooks && mapsNothing(binding)) return info;
  return withSignatures(info, (own) =>
    hooks ? behindHooks(callerView(own, binding), hooks) : callerView(own, binding),
  );
}

async function lacksPin(binding: Binding, ref: ModelRef, context: CallContext): Promise<boolean> {
  if ((ref.version ?? ref.label ?? ref.method) === undefined) return false;
  if (lacksMethod(binding, ref)) return true;
  try {
    const own = ownRef(binding, ref);
    const { signatures } = await binding.inner.describe(own, context);
    return own.method !== undefined && signatures.size > 0 && !signatures.has(signatureKey(own.method));
  } catch (error) {
    return NO_SUCH_PIN.has(toFerryError(error).code);
  }
}

function ownRef<Ref extends ModelRef>(binding: Binding, ref: Ref): Ref {
  return carriedRef(mapRef(ref, binding), binding.inner.carries, binding.who);
}

async function hasVersionZero(
  binding: Binding,
  ref: ModelRef,
  context: CallContext,
): Promise<boolean | undefined> {
  const { inner, versions } = binding;
  if (versions.has("0")) return versions.get("0") !== "0";
  if (!inner.carries.has("versions")) return false;
  const { model } = mapRef(ref, binding);
  const canBeAsked = inner.carries.has("versionZero");
  try {
    const info = await inner.describe(canBeAsked ? { model, version: "0" } : { model }, context);
    if (!canBeAsked) return info.versions?.includes("0") ?? false;
    return info.version === undefined ? undefined : info.version === "0";
  } catch (error) {
    return canBeAsked && !NO_SUCH_PIN.has(toFerryError(error).code) ? undefined : false;
  }
}
