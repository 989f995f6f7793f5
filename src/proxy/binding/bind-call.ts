// Binds a call to one target, from the values that the caller sent, and maps it by that target's rules.

import { encodedImages, mayHoldImages } from "../../codecs/image/encoded.js";
import { type CallContext, contextWith, type Feature } from "../../ir/backend.js";
import type { InferRequest, InferResponse, ModelRef, ServedBy } from "../../ir/call.js";
import { type FerryError, invalid, quote, toFerryError } from "../../ir/error.js";
import {
  DEFAULT_METHOD,
  type ModelInfo,
  type Signature,
  selectSignature,
  type TensorSpec,
  UNKNOWN_MODEL,
  withUnlisted,
} from "../../ir/signature.js";
import { inSlices } from "../../ir/slices/in-slices.js";
import { amend } from "../../support/amend.js";
import { andThen, type Eventually, promised } from "../../support/eventually.js";
import type { RelayUpstream } from "../relay/upstream.js";
import type { ReplicaState } from "../replicas/replica.js";
import { mayRepeat } from "../replicas/retry.js";
import { sequenceFinder } from "../route/sequence.js";
import type { CachedBackend } from "../target/metadata-cache.js";
import { mayNeedCast, takesAnyDtype, withFirmDtypes } from "./any-dtype.js";
import { bindInputs, byGraphNames, refuseOtherTensor } from "./bind-inputs.js";
import { errorOfUnmetMethod, withMethodMet } from "./bind-method.js";
import { asksForLoneOutput, bindOutputs, reachesIntoGraph } from "./bind-outputs.js";
import { carriedRequest, replyAsAsked, withoutRepeatedOutputs } from "./carry.js";
import { inBatches } from "./cut-batch.js";
import { type Hooks, type HookTime, throughHooks } from "./hooks.js";
import { mapRef, type RefMapping, withoutDroppedParameters } from "./map-ref.js";
import { callerView, type MappingOptions, mapReply, mapRequest } from "./map-tensors.js";
import { carriedRef, refuseUncarried } from "./refuse-uncarried.js";

export interface BindingOptions extends RefMapping, MappingOptions, HookTime {
  readonly role: ServedBy;
  readonly hooks?: Hooks;
  readonly relay?: RelayUpstream;
  /** An embedded model has none. */
  readonly replicaStates: () => ReplicaState[];
  /** Method names that the config lists, which a target with one function answers to. */
  readonly listedMethods: readonly string[];
  /** Whether a call that may have reached this target can run again. Unset leaves that to the call. */
  readonly idempotent: boolean | undefined;
}

/** What lies beneath the binding, and takes calls in the target's own terms. */
export interface Beneath extends CachedBackend {
  readonly carries: ReadonlySet<Feature>;
  decodesImages(ref: ModelRef, context: CallContext): Promise<boolean>;
}

export interface Binding extends BindingOptions {
  readonly inner: Beneath;
  /** Names the target in messages. */
  readonly who: string;
}

/** Told of a call in the target's own terms, as it leaves. */
type OnSend = (sent: InferRequest) => void;

/** What one call is bound by. */
interface Fit extends Pick<ModelInfo, "habits"> {
  /** The target's own signature. */
  readonly own: Signature | undefined;
  /** The inputs of the route's. */
  readonly ofRoute: readonly TensorSpec[];
  readonly onSend: OnSend | undefined;
}

/** One call, or one batch of it, that is ready to leave. */
interface Sending extends Pick<Fit, "own" | "onSend"> {
  /** In the callers' names. */
  readonly bound: InferRequest;
  /** The same in the target's names. */
  readonly mapped: InferRequest;
  /** The target's `own` signature, unless the call reaches past that into a graph. */
  readonly bindsTo: Signature | undefined;
}

const sequenceOfHookedCall = sequenceFinder([]);

export function bindCall(
  binding: Binding,
  request: InferRequest,
  context: CallContext,
): Promise<InferResponse> {
  const { role, hooks } = binding;
  context.onTarget?.(role);
  if (hooks) return inferHooked(binding, hooks, request, context);
  return promised(() => bindAndSend(binding, request, request.signature?.inputs ?? [], context)).then(
    (response) => amend(response, { servedBy: role }),
  );
}

async function inferHooked(
  binding: Binding,
  hooks: Hooks,
  request: InferRequest,
  context: CallContext,
): Promise<InferResponse> {
  const { role, cast, limits } = binding;
  const ofRoute = request.signature?.inputs ?? [];
  // Hooks are written against the route's signature. What they return is a new call, which may have joined a sequence.
  const keepsImages = request.inputs.some(encodedImages);
  const inputs = await inSlices(context, () =>
    bindInputs(request.inputs, [], { cast, limits, ofRoute, keepsImages }),
  );
  const response = await throughHooks(hooks, amend(request, { inputs }), context, binding, (hooked) =>
    promised(() =>
      bindAndSend(
        binding,
        hooked,
        [],
        contextWith(context, { sequence: context.sequence ?? sequenceOfHookedCall(hooked) }),
      ),
    ),
  );
  return amend(response, { servedBy: role });
}

function bindAndSend(
  binding: Binding,
  asked: InferRequest,
  ofRoute: readonly TensorSpec[],
  context: CallContext,
): Eventually<InferResponse> {
  const { inner, who } = binding;
  const kept = mapRef(withoutDroppedParameters(asked, binding), binding);
  if (lacksMethod(binding, asked))
    throw invalid(
      `the ${who} has one function, which may not be method ${quote(asked.method as string)}; if it is, give the route methods: [${DEFAULT_METHOD}, ${quote(asked.method as string)}]`,
    );
  refuseUncarried(kept, inner.carries, who);
  const carried = carriedRef(kept, inner.carries, who);
  // When metadata cannot be had, the call itself will show why.
  const metadata = inner.atHand(carried, context) ?? inner.describe(carried, context).catch(toFerryError);
  return andThen(metadata, (known) => bindByMetadata(binding, carried, known, ofRoute, context));
}

function bindByMetadata(
  binding: Binding,
  carried: InferRequest,
  metadata: ModelInfo | FerryError,
  ofRoute: readonly TensorSpec[],
  context: CallContext,
): Promise<InferResponse> {
  const { inner } = binding;
  const info = metadata instanceof Error ? UNKNOWN_MODEL : metadata;
  const hasMethods = inner.carries.has("methods");
  const request = hasMethods ? withMethodMet(carried, info) : carried;
  const own = selectSignature(info, request.method);
  const sendAs = (signature: Signature | undefined, onSend?: OnSend): Promise<InferResponse> =>
    promised(() =>
      bindTo(binding, request, { own: signature, habits: info.habits, ofRoute, onSend }, context),
    );
  let sent: InferRequest | undefined;
  if (metadata instanceof Error && hasMethods && request.methodIsRequired)
    return sendAs(own, (call) => (sent = call)).catch((error: unknown) =>
      Promise.reject(sent ? errorOfUnmetMethod(error, metadata) : error),
    );
  if (!takesAnyDtype(own)) return sendAs(own);
  // A relayed call takes this detour once the server has refused it in the caller's dtypes.
  if (context.detour === "upstream") return sendAs(withFirmDtypes(own));
  return sendAs(own, (call) => (sent = call)).catch((thrown: unknown) => {
    const error = toFerryError(thrown);
    if (!sent || !mayNeedCast(sent, own, error) || !mayRepeat(context, error, binding.idempotent))
      throw error;
    return sendAs(withFirmDtypes(own)).catch(() => Promise.reject(error));
  });
}

function bindTo(
  binding: Binding,
  request: InferRequest,
  { own, habits, ofRoute, onSend }: Fit,
  context: CallContext,
): Eventually<InferResponse> {
  const { inner, cast, limits } = binding;
  const view = own && callerView(own, binding);
  const bindsTo = view && !reachesIntoGraph(request, view, inner.carries) ? own : undefined;
  const takesOtherInputs = own?.takesOtherInputs;
  const mayKeepImages =
    (!bindsTo?.inputs.length && request.inputs.some(encodedImages)) ||
    (mayHoldImages(request.inputs, view?.inputs.length ? view.inputs : ofRoute) &&
      inner.decodesImages(request, context));
  const specs = bindsTo && view ? withUnlisted(view.inputs, view.unlisted?.inputs, request.inputs) : [];
  const inputs = andThen(mayKeepImages, (keepsImages) => {
    if (bindsTo && view) refuseCallersNames(request, view, habits, ofRoute);
    const how = { cast, limits, ofRoute, keepsImages, rules: binding.inputs, takesOtherInputs };
    return inSlices(context, () => bindInputs(byGraphNames(request, specs), specs, how));
  });
  const sendOne = (call: InferRequest): Promise<InferResponse> =>
    promised(() =>
      andThen(mapRequest(call, bindsTo, binding, context), (mapped) =>
        send(binding, { bound: call, mapped, own, bindsTo, onSend }, context),
      ),
    );
  return andThen(inputs, (boundInputs) => {
    const bound = { ...request, inputs: boundInputs };
    return bound.stacked ? inBatches(bound, view, limits, context, sendOne) : sendOne(bound);
  });
}

/** Lone tensors are paired freely between two signatures. A name that no signature has stood behind is only a caller's word. */
function refuseCallersNames(
  request: InferRequest,
  view: Signature,
  habits: ModelInfo["habits"],
  ofRoute: readonly TensorSpec[],
): void {
  if (ofRoute.length === 0) refuseOtherTensor(request, view.inputs, habits);
  if (request.outputs?.length && !request.signature?.outputs.length) bindOutputs(request, view, false);
}

function send(
  binding: Binding,
  { bound, mapped, own, bindsTo, onSend }: Sending,
  context: CallContext,
): Eventually<InferResponse> {
  const { inner } = binding;
  const carried = inSlices(context, () =>
    carriedRequest(bindsTo ? bindOutputs(mapped, bindsTo, asksForLoneOutput(mapped)) : mapped, inner.carries),
  );
  return andThen(carried, (sent) => {
    onSend?.(sent);
    return inner.infer(withoutRepeatedOutputs(sent), context).then((response) => {
      context.onRan?.();
      return inSlices(context, () =>
        mapReply(replyAsAsked(response, mapped, sent, own), bound, own, binding),
      );
    });
  });
}

/** A target without methods has one function. It answers to a name only where something shows that to be its name. */
export function lacksMethod(
  { inner, listedMethods, methods }: Binding,
  { method, isDefaultMethod }: ModelRef,
): boolean {
  if (method === undefined || method === DEFAULT_METHOD || isDefaultMethod) return false;
  return !inner.carries.has("methods") && !listedMethods.includes(method) && !methods.has(method);
}
