import type { CallSignal } from "../support/call-signal.js";
import type { CallHeaders, InferRequest, InferResponse, ModelRef, SequencePlace, ServedBy } from "./call.js";
import type { CallRecord } from "./call-record.js";
import type { FerryError } from "./error.js";
import type { MemoryAccount } from "./memory/budget.js";
import type { ProtocolLimits } from "./protocol-limits.js";
import type { PathQuery, RelayedCall } from "./relay/relayed-call.js";
import type { Messages, ReplyStream, WireReply, WireRequest } from "./relay/wire.js";
import { type ModelInfo, type Signature, selectSignature, UNKNOWN_MODEL } from "./signature.js";

export interface CallContext {
  /** Aborts, with a FerryError as its reason, when the caller leaves or the deadline passes. */
  readonly signal: CallSignal;
  /** On the clock of `Date.now()`. */
  readonly deadlineMs?: number;
  /** The longest that the target gives any call, however little of it this caller has. */
  readonly timeoutMs?: number;
  /** The caller's at a listener, and those to send at a client. */
  readonly headers: CallHeaders;
  /** Sets an HTTP header or gRPC metadata of the reply, where the call came over a wire. An empty list removes it. */
  readonly setReplyHeader?: (name: string, value: string | readonly string[]) => void;
  /**
   * Told all the headers and trailers that have come so far in reply to the latest request to an upstream, which is
   * none as that request leaves. So each telling replaces the one before.
   */
  readonly onReplyHeaders?: (headers: CallContext["headers"]) => void;
  /** Told of each target that the route asks. */
  readonly onTarget?: (role: ServedBy) => void;
  /** Told the address of each replica that is about to be asked. */
  readonly onReplica?: (address: string) => void;
  /** Told when a target has run the call, which is before its reply is mapped and bound. */
  readonly onRan?: () => void;
  /** Absent for work that the sidecar starts by itself. */
  readonly record?: CallRecord;
  /** What the call holds. Absent for a probe, and for a call that came through no listener. */
  readonly memory?: MemoryAccount;
  /** Set by the route for a call that reads or changes state that one replica holds. */
  readonly sequence?: SequencePlace;
  /** The call is made for its effects, whatever its server. */
  readonly hasEffects?: boolean;
  /** The route has a fallback, but not for this call. */
  readonly bypassesFallback?: boolean;
  /** The schemes that the caller's request could be relayed to. Such an upstream gets its headers in translation too. */
  readonly relaySchemes?: readonly string[];
  /** The one target that is to answer a call which was otherwise relayed. */
  readonly detour?: ServedBy;
}

/** A call's context is copied several times on its way. Copies that all have the same keys are quick to make and to read. */
export function contextWith(context: CallContext, changes: Partial<CallContext>): CallContext {
  const copy = {
    signal: context.signal,
    deadlineMs: context.deadlineMs,
    timeoutMs: context.timeoutMs,
    headers: context.headers,
    setReplyHeader: context.setReplyHeader,
    onReplyHeaders: context.onReplyHeaders,
    onTarget: context.onTarget,
    onReplica: context.onReplica,
    onRan: context.onRan,
    record: context.record,
    memory: context.memory,
    sequence: context.sequence,
    hasEffects: context.hasEffects,
    bypassesFallback: context.bypassesFallback,
    relaySchemes: context.relaySchemes,
    detour: context.detour,
  } satisfies Record<keyof CallContext, unknown>;
  return Object.assign(copy, changes);
}

export interface VersionStatus {
  readonly version: string;
  readonly state: "loading" | "available" | "unloading" | "stopped";
  /** Why it is not available, where that is known. */
  readonly error?: string;
}

export interface ModelStatus {
  /** Never empty. A target without versions reports "1". */
  readonly versions: readonly VersionStatus[];
  /** The server is up, and has no way to say which models it has. */
  readonly isAssumed?: boolean;
}

export function assumedReady(version = "1"): ModelStatus {
  return { versions: [{ version, state: "available" }], isAssumed: true };
}

/**
 * Anything that answers calls: an upstream's client, the embedded runtime, or a policy around either.
 * Implementations are plain objects, so a policy can spread one and replace a method. Methods reject with a FerryError.
 */
export interface Backend {
  infer(request: InferRequest, context: CallContext): Promise<InferResponse>;
  /** UNKNOWN_MODEL where the protocol has no metadata. */
  describe(ref: ModelRef, context: CallContext): Promise<ModelInfo>;
  /** Rejects with NOT_FOUND for a model that the target is known not to have. */
  status(ref: ModelRef, context: CallContext): Promise<ModelStatus>;
  /** The model names that can be discovered, which may be none. Rejects when the server cannot be reached. */
  list(context: CallContext): Promise<readonly string[]>;
}

/** One name for each model that is known. */
export interface ModelNames {
  readonly names: readonly string[];
  /** False where an upstream that may have others has not yet been reached. */
  readonly isComplete: boolean;
}

/** The parts of a call that only some protocols can carry. */
export type Feature =
  | "methods"
  | "versions"
  | "versionZero"
  | "labels"
  | "targets"
  | "graphNames"
  | "sequences"
  | "parameters"
  | "payloads"
  /** Numbers that have no dtype, since its own JSON has none. */
  | "plainJson";

/**
 * The far end of a route. The proxy refuses, by name, any part of a call that is not in `carries`, and turns
 * other values into tensors unless it has "payloads". It may pass `outputs` on, and filters the reply itself.
 */
export interface Endpoint extends Backend {
  readonly carries: ReadonlySet<Feature>;
  readonly protocolLimits?: ProtocolLimits;
  /** Whether the server takes encoded images for a numeric input, as OVMS does. */
  decodesImages?(ref: ModelRef, context: CallContext): Promise<boolean>;
  /** Whether the server has this protocol's inference call, found with a request that no model can run. */
  servesInference?(model: string, context: CallContext): Promise<boolean>;
  readonly relay?: Relay;
  close(): Promise<void>;
}

/** One reply on a stream of calls. */
export interface StreamReply {
  /** Empty where the request had none. */
  readonly id: string;
  /** Whether no more replies to its request will come. Undefined where the server does not say. */
  readonly isLast: boolean | undefined;
  /** The failure that it reports. */
  readonly failure?: FerryError;
}

/** How an upstream's client passes on a request of its own protocol as it came. */
export interface Relay {
  /**
   * Resolves with a successful reply. Without a `stream`, that is always whole. A failure rejects with what it means,
   * and with the server's own reply in `reply` if there is one.
   */
  send(
    request: WireRequest<Uint8Array | Messages>,
    call: RelayedCall,
    context: CallContext,
    stream?: ReplyStream,
  ): Promise<WireReply>;
  /** Whether this server has all that the call `uses`. */
  takes?(call: RelayedCall, context: CallContext): Promise<boolean>;
  /** A decoded reply, with the server's habits undone as they are for a translated call. */
  asTranslated?(response: InferResponse, request: InferRequest, context: CallContext): Promise<InferResponse>;
  /** The call that a request is, for a server that declares its own paths. */
  locate?(request: PathQuery, context: CallContext): Promise<RelayedCall | undefined>;
  /** Gives the reader of the replies on a stream of calls. */
  streamReader?(context: CallContext): Promise<(message: Uint8Array) => StreamReply>;
}

export function isReady(status: ModelStatus): boolean {
  return status.versions.some(({ state }) => state === "available");
}

/** The signature that a call meets. When metadata cannot be had, the call itself will show why. */
export async function knownSignature(
  backend: Backend,
  ref: ModelRef,
  context: CallContext,
): Promise<Signature | undefined> {
  return selectSignature(await backend.describe(ref, context).catch(() => UNKNOWN_MODEL), ref.method);
}

/** Runs a call under `record`, and ends that. */
export async function recorded<T>(
  record: CallRecord | undefined,
  context: CallContext,
  run: (context: CallContext) => Promise<T>,
): Promise<T> {
  try {
    return await run(contextWith(context, { record }));
  } catch (error) {
    record?.fail(error);
    throw error;
  } finally {
    record?.end();
  }
}
