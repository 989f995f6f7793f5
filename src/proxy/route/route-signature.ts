import { LRUCache } from "lru-cache";
import { type CallContext, knownSignature } from "../../ir/backend.js";
import type { InferRequest, InferResponse, ModelRef } from "../../ir/call.js";
import { withShareOfDeadline } from "../../ir/deadline.js";
import { type FerryError, toFerryError } from "../../ir/error.js";
import {
  type ModelInfo,
  type Signature,
  selectSignature,
  soleSignature,
  type TensorSpec,
  UNKNOWN_MODEL,
} from "../../ir/signature.js";
import type { Shape } from "../../ir/tensor.js";
import { BOUNDED_KEYS } from "../../support/bounded-keys.js";
import type { Clock } from "../../support/clock.js";
import { andThen, type Eventually } from "../../support/eventually.js";
import type { Target } from "../binding/binding.js";
import { tenantKey } from "../target/caller-keys.js";

/** Waiting for a hung upstream's metadata must leave time for the call and for the fallback. */
const METADATA_SHARE = 0.25;

interface SizedOutput {
  readonly name: string;
  readonly shape: Shape | undefined;
}

/** What is known of a route's caller-facing signature. Either side of any part may be empty. */
export interface RouteSignature {
  /** What metadata reports. */
  readonly info: ModelInfo;
  /** From the config, else from the primary target's metadata. Calls are held to it. */
  readonly stated: Signature;
  /** The config lists the inputs. */
  readonly declaresInputs: boolean;
  /** The outputs of the upstream's last reply, in their shapes, where `stated` leaves sizes open. */
  readonly answered?: readonly SizedOutput[];
  /** The outputs that an upstream which describes none last answered with. */
  readonly ofLastReply?: Signature;
  /** The fallback's signature, where `stated` lacks a side. The upstream may not share it. */
  readonly ofFallback?: Signature;
  /** The primary target's own metadata, or why there is none. */
  readonly metadata: ModelInfo | FerryError;
}

export interface RouteSignatures {
  of(ref: ModelRef, context: CallContext): Eventually<RouteSignature>;
  observe(request: InferRequest, response: InferResponse, context: CallContext): void;
}

export interface SignatureSources {
  readonly signature?: Signature;
  /** The upstream, or the embedded model where there is none. */
  readonly primary: Target;
  readonly fallback?: Target;
  /** The upstream's, whose replies may have another form for each tenant. */
  readonly forwardHeaders?: readonly string[];
  readonly clock: Clock;
}

/** The context of a wait for the primary target's metadata. */
export function leavingTimeForFallback(
  { fallback, clock }: SignatureSources,
  context: CallContext,
): CallContext {
  return fallback ? withShareOfDeadline(context, METADATA_SHARE, clock) : context;
}

export function createRouteSignatures(sources: SignatureSources): RouteSignatures {
  const { signature, primary, fallback } = sources;
  const declaresInputs = Boolean(signature?.inputs.length);
  const tenantOf = tenantKey(sources.forwardHeaders);
  const shapes = new LRUCache<string, readonly SizedOutput[]>({ max: 100, ...BOUNDED_KEYS });
  const replies = new LRUCache<string, Signature>({ max: 100, ...BOUNDED_KEYS });

  function of(ref: ModelRef, context: CallContext): Eventually<RouteSignature> {
    const own =
      primary.atHand(ref, context) ??
      primary.describe(ref, leavingTimeForFallback(sources, context)).catch(toFerryError);
    return andThen(own, (metadata) => withMetadata(metadata, ref, context));
  }

  function withMetadata(
    own: ModelInfo | FerryError,
    ref: ModelRef,
    context: CallContext,
  ): Eventually<RouteSignature> {
    // An upstream's failure is for the call to find. Settings that do not fit their target stop it here.
    if (own instanceof Error && own.fault === "sidecar" && own.code === "FAILED_PRECONDITION") throw own;
    const known = own instanceof Error ? UNKNOWN_MODEL : own;
    const stated = firstOfEachSide(signature, selectSignature(known, ref.method));
    const asksFallback =
      (stated.inputs.length === 0 || stated.outputs.length === 0) && known.signatures.size < 2;
    const asked =
      asksFallback && fallback?.coversVersion(ref) ? knownSignature(fallback, ref, context) : undefined;
    return andThen(asked, (ofFallback) => {
      const ofLastReply = replies.size > 0 ? replies.get(replyKey(tenantOf(context), ref)) : undefined;
      const answered = shapes.size > 0 ? shapes.get(shapesKey(tenantOf(context), ref)) : undefined;
      if (!signature && !ofFallback)
        return { info: known, stated, declaresInputs, answered, ofLastReply, metadata: own };
      const signatures = soleSignature(firstOfEachSide(stated, ofLastReply, ofFallback));
      return {
        info: { ...known, signatures },
        stated,
        declaresInputs,
        answered,
        ofLastReply,
        ofFallback,
        metadata: own,
      };
    });
  }

  function observe(request: InferRequest, response: InferResponse, context: CallContext): void {
    const tenant = tenantOf(context);
    const shown = signatureOfReply(request, response);
    if (shown)
      replies.set(
        replyKey(tenant, request),
        primary.carries.has("plainJson") ? withoutIntegers(shown) : shown,
      );
    const sized = response.outputs.map(({ name, value }) => ({
      name,
      shape: value.kind === "tensor" ? value.shape : undefined,
    }));
    shapes.set(shapesKey(tenant, request), sized);
  }

  return { of, observe };
}

/** JSON may write 1.0 as 1, so a reply of whole numbers does not show that the next has no fractions. */
function withoutIntegers(shown: Signature): Signature {
  return {
    ...shown,
    outputs: shown.outputs.map((spec) => (spec.dtype === "int64" ? { ...spec, dtype: undefined } : spec)),
  };
}

/** One route may take many models. */
function replyKey(tenant: string, { model, method = "" }: ModelRef): string {
  return `${tenant}\n${model}\n${method}`;
}

function shapesKey(tenant: string, ref: ModelRef): string {
  return `${replyKey(tenant, ref)}\n${ref.label ?? ref.version ?? ""}`;
}

/** The outputs that a reply shows its model to have. A reply with only some of them shows nothing. */
export function signatureOfReply(
  request: InferRequest,
  { outputs, keyed }: InferResponse,
): Signature | undefined {
  if (request.outputs?.length) return undefined;
  const specs = outputs.map(({ name, value }): TensorSpec => {
    if (value.kind === "tensor")
      return { name, dtype: value.dtype, shape: value.shape.map(() => -1), isObserved: true };
    return { name, kind: value.kind === "untyped" ? undefined : value.kind, isObserved: true };
  });
  return { inputs: [], outputs: specs, keyedOutputs: keyed };
}

export function firstOfEachSide(...signatures: (Signature | undefined)[]): Signature {
  const { inputs = [], keyedInputs, takesOtherInputs } = signatures.find((each) => each?.inputs.length) ?? {};
  const { outputs = [], keyedOutputs } = signatures.find((each) => each?.outputs.length) ?? {};
  return { inputs, outputs, keyedInputs, keyedOutputs, takesOtherInputs };
}
