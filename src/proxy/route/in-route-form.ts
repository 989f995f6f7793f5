// Decides what form a target's reply is held to, from the route's signature and from what the upstream has answered.

import { type CallContext, knownSignature } from "../../ir/backend.js";
import type { InferResponse } from "../../ir/call.js";
import type { Limits } from "../../ir/limits.js";
import { inSlices } from "../../ir/slices/in-slices.js";
import { amend } from "../../support/amend.js";
import type { Eventually } from "../../support/eventually.js";
import { sizesClash } from "../binding/bind-reply.js";
import type { Target } from "../binding/binding.js";
import { replyForCaller, type TypedCall } from "./reply-for-caller.js";
import type { RouteSignature } from "./route-signature.js";
import { refuseOtherSizes } from "./stand-in-sizes.js";
import { outputsListedIn, outputsNotIn } from "./unasked-outputs.js";
import { isStandIn } from "./watch.js";

type InForm = (form: Parameters<typeof replyForCaller>[2]) => Eventually<InferResponse>;

/** A reply that comes from a stand-in, or on a route that has `declared` its outputs. */
interface Held {
  readonly target: Target;
  readonly reply: InferResponse;
  readonly call: TypedCall;
  readonly signature: RouteSignature;
  readonly declared: boolean;
}

/** The reply of `target`, as the caller is to get it. Throws if the caller could not take it for the upstream's. */
export function inRouteForm(
  { declaresOutputs: declared, limits }: { readonly declaresOutputs: boolean; readonly limits: Limits },
  target: Target,
  reply: InferResponse,
  call: TypedCall,
  signature: RouteSignature,
  context: CallContext,
): Eventually<InferResponse> {
  const { platform } = signature.info;
  const answer = platform ? amend(reply, { platform }) : reply;
  const inForm: InForm = (form) => inSlices(context, () => replyForCaller(answer, call, form, limits));
  if (!declared && !isStandIn(target.options.role)) return inForm(undefined);
  return heldToForm({ target, reply, call, signature, declared }, inForm, context);
}

async function heldToForm(
  { target, reply, call, signature, declared }: Held,
  inForm: InForm,
  context: CallContext,
): Promise<InferResponse> {
  const { role, cast } = target.options;
  if (isStandIn(role)) await refuseOtherSizes(target, call.typed, signature, context);
  const mayLack = mayBeShort(reply, call) ? await keptBack(target, call, signature, context) : undefined;
  try {
    return await inForm({ declared, cast, mayLack });
  } catch (error) {
    // The upstream's own replies are not held to its metadata, so a stand-in that answers alike is not either.
    if (declared || !isLikeLastReply(reply, signature)) throw error;
    return inForm(undefined);
  }
}

/** A quick test, which spares a whole reply the look at its target's metadata. */
function mayBeShort({ outputs }: InferResponse, { typed }: TypedCall): boolean {
  const specs = typed.outputs?.length ? [] : (typed.signature?.outputs ?? []);
  return specs.length > 1 && specs.some((spec) => !outputs.some(({ name }) => name === spec.name));
}

/**
 * The outputs that a target need not give unasked. A stand-in may go without those that the upstream does. Otherwise the
 * target's metadata decides: an output that it does not even list is a mistake in the mapping.
 */
async function keptBack(
  target: Target,
  { typed }: TypedCall,
  { stated, ofLastReply }: RouteSignature,
  context: CallContext,
): Promise<ReadonlySet<string> | undefined> {
  const standsIn = isStandIn(target.options.role);
  if (standsIn && ofLastReply) return outputsNotIn(ofLastReply, stated);
  const own = await knownSignature(target, typed, context);
  if (own?.outputs.length) return outputsListedIn(own, stated);
  return standsIn ? undefined : new Set(stated.outputs.map(({ name }) => name));
}

/** Whether a reply has the names and sizes of the upstream's last one, in the dtypes that the upstream is known to give. */
function isLikeLastReply(
  { outputs }: InferResponse,
  { stated, ofLastReply, answered }: RouteSignature,
): boolean {
  if (answered?.length !== outputs.length) return false;
  const specs = [...(ofLastReply?.outputs ?? []), ...stated.outputs];
  return answered.every(({ name, shape }) => {
    const { dtype, kind } = specs.find((spec) => spec.name === name) ?? {};
    const value = outputs.find((output) => output.name === name)?.value;
    if (value?.kind !== "tensor") return kind !== undefined && value?.kind === kind;
    return value.dtype === dtype && shape?.length === value.shape.length && !sizesClash(value.shape, shape);
  });
}
