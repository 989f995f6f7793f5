// The layers between a bound call and its endpoint: cached metadata, headers both ways, batching, the timeout and
// shared probes.

import type { Backend, CallContext } from "../../ir/backend.js";
import type { ModelRef } from "../../ir/call.js";
import { LOOKUP_TIMEOUT_MS, within } from "../../ir/deadline.js";
import { type Signature, soleSignature } from "../../ir/signature.js";
import type { BindingOptions } from "../binding/bind-call.js";
import { type Target, withBinding } from "../binding/binding.js";
import { passesCredentials } from "../relay/headers.js";
import type { Reachable } from "../replicas/balance.js";
import { recordAttempt } from "../replicas/record-attempts.js";
import { type BatchSettings, withBatching } from "./batch.js";
import { callerKey, tenantKey } from "./caller-keys.js";
import { withForwardedHeaders } from "./forward-headers.js";
import { mayBeStale, withMetadataCache } from "./metadata-cache.js";
import { withReplyHeaders } from "./reply-headers.js";
import { withSharedProbes } from "./shared-answers.js";
import { withTimeout } from "./timeout.js";

export interface TargetOptions extends BindingOptions {
  /** False for an embedded model. */
  readonly isRemote: boolean;
  readonly forwardHeaders?: readonly string[];
  readonly transparent?: boolean;
  readonly hasFallback?: boolean;
  readonly replyHeaders?: readonly string[];
  /** The target's own signature, in place of its metadata. */
  readonly signature?: Signature;
  readonly batching?: BatchSettings;
}

/** Assembles the layers between a route and its endpoint, from the inside out. */
export function createTarget(endpoint: Reachable, options: TargetOptions): Target {
  const { role, isRemote: remote, signature, batching, timeoutMs, limits, clock } = options;
  const { forwardHeaders, relay, hasFallback = false } = options;
  // An embedded model has no effects.
  const idempotent = options.idempotent !== false || !remote;

  function decodesImages(ref: ModelRef, context: CallContext): Promise<boolean> {
    const answer = async (bounded: CallContext): Promise<boolean> =>
      endpoint.decodesImages?.(ref, { ...bounded, headers: {} }) ?? false;
    // With no answer the images go as they are, so that the call finds the upstream down and the fallback takes it.
    return within(LOOKUP_TIMEOUT_MS, context, clock, answer).catch(() => true);
  }

  // An upstream's attempts are recorded where its replicas are chosen.
  const tried: Backend = remote
    ? withSharedProbes(endpoint, forwardHeaders, clock)
    : {
        ...endpoint,
        infer: (request, context) =>
          recordAttempt({ side: role, way: "translated" }, context, (own) => endpoint.infer(request, own)),
      };
  const timed = withTimeout(tried, timeoutMs, clock);
  const batched = batching
    ? withBatching(timed, { ...batching, timeoutMs, idempotent, maxBytes: limits.maxMessageBytes / 2 }, clock)
    : timed;
  const reached = withForwardedHeaders(
    withReplyHeaders(batched, options.replyHeaders ?? []),
    forwardHeaders ?? [],
    relay,
  );
  const declared = signature
    ? { ...reached, describe: async () => ({ signatures: soleSignature(signature) }) }
    : reached;
  // An embedded model's metadata is at hand, and changes with each version.
  const cached = remote
    ? withMetadataCache(declared, clock, {
        callerOf: callerKey(forwardHeaders, relay),
        tenantOf: tenantKey(forwardHeaders),
        hasFallback,
        checksCallers: passesCredentials(options),
      })
    : { ...declared, atHand: () => undefined, refresh: async () => {} };
  const target = withBinding({ ...cached, carries: endpoint.carries, decodesImages }, options);
  return remote ? refreshedOnFailure(target) : target;
}

/** A route refreshes only for the failures that reach it, which those of a canary or a shadow may not. */
function refreshedOnFailure(target: Target): Target {
  return {
    ...target,
    infer: (request, context) =>
      target.infer(request, context).catch((error: unknown) => {
        if (mayBeStale(error)) target.refresh(request, context).catch(() => {});
        throw error;
      }),
  };
}
