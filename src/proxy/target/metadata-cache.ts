// Remembers an upstream's metadata for each caller that the upstream can tell apart, and notices when it is out of date:
// by its age, by a call that fails, or by a call whose numbers its dtypes may have rounded.
import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import type { Backend, CallContext } from "../../ir/backend.js";
import type { InferRequest, InferResponse, ModelRef } from "../../ir/call.js";
import { backgroundContext, LOOKUP_TIMEOUT_MS, within } from "../../ir/deadline.js";
import { type ErrorCode, FerryError, toFerryError } from "../../ir/error.js";
import { type ModelInfo, selectSignature, UNKNOWN_MODEL } from "../../ir/signature.js";
import { BOUNDED_KEYS } from "../../support/bounded-keys.js";
import type { Clock } from "../../support/clock.js";
import type { KeyOf } from "./caller-keys.js";

const MAX_ENTRIES = 1000;
/** Older metadata is fetched again, while calls go on with it. */
const FRESH_MS = 3000;
/** After a lull this long, calls wait for that fetch, but briefly, since a slow upstream should not hold them up. */
const LULL_MS = 5000;
const LULL_WAIT_MS = 250;
/** The least time between fetches that fail, or that calls set off in vain. */
const PAUSE_MS = 1000;

/** How servers and the sidecar report a call or a reply that does not fit the model, where the caller is not blamed. */
const MISFITS: ReadonlySet<ErrorCode> = new Set(["NOT_FOUND", "INTERNAL", "UNKNOWN", "ABORTED"]);

/** Each has its own pause, so that a flood of bad calls cannot hide a rounded value. */
type Doubt = "failure" | "rounding";

interface Entry {
  info?: ModelInfo;
  failure?: FerryError;
  /** When the last fetch ended. */
  fetchedMs: number;
  pending?: Promise<ModelInfo>;
  /** Until when calls wait for `pending`, although there is `info`. */
  waitUntilMs: number;
  /** The last fetch for each doubt, since `info` changed. */
  checks: Partial<Record<Doubt, { readonly startMs: number; readonly done: Promise<unknown> }>>;
}

export interface CachedBackend extends Backend {
  /** What `describe` would give, where that takes neither a wait nor a fetch. */
  atHand(ref: ModelRef, context: CallContext): ModelInfo | undefined;
  /** Fetches the metadata again after a failed call, unless none is known or another failure has just done so. */
  refresh(ref: ModelRef, context: CallContext): Promise<void>;
}

/** Who shares what is known, and for how long. */
export interface Sharing {
  readonly callerOf: KeyOf;
  readonly tenantOf: KeyOf;
  /** A fallback needs the upstream's form, so what is known then outlives the model. */
  readonly hasFallback: boolean;
  /** The upstream checks its callers, where the fallback is open to all. */
  readonly checksCallers: boolean;
}

const ONE_CALLER: Sharing = {
  callerOf: () => "",
  tenantOf: () => "",
  hasFallback: false,
  checksCallers: false,
};

/** Whether a call may have failed because its model has changed under the cached metadata. */
export function mayBeStale(error: unknown): error is FerryError {
  if (!(error instanceof FerryError)) return false;
  return error.fault === "caller" || (error.fault === "upstream" && MISFITS.has(error.code));
}

export function withMetadataCache(
  inner: Backend,
  clock: Clock,
  sharing: Sharing = ONE_CALLER,
): CachedBackend {
  const { callerOf, tenantOf, hasFallback, checksCallers } = sharing;
  const entries = new LRUCache<string, Entry>({ max: MAX_ENTRIES, ...BOUNDED_KEYS });
  /** The last that any of a tenant's callers was shown. */
  const ofTenants =
    hasFallback && checksCallers
      ? new LRUCache<string, ModelInfo>({ max: MAX_ENTRIES, ...BOUNDED_KEYS })
      : undefined;

  function entryFor(ref: ModelRef, context: CallContext): Entry {
    const key = keyOf(callerOf(context), ref);
    const known = entries.get(key);
    if (known) return known;
    const entry = { fetchedMs: Number.NEGATIVE_INFINITY, waitUntilMs: 0, checks: {} };
    entries.set(key, entry);
    return entry;
  }

  async function load(entry: Entry, ref: ModelRef, context: CallContext): Promise<ModelInfo> {
    const { headers, bypassesFallback, relaySchemes } = context;
    const { model, version, label } = ref;
    try {
      const info = await inner
        .describe(
          { model, version, label },
          { ...backgroundContext(), headers, bypassesFallback, relaySchemes },
        )
        .catch(noMetadata);
      if (!isDeepStrictEqual(info, entry.info)) entry.checks = {};
      entry.info = info;
      entry.failure = undefined;
      ofTenants?.set(keyOf(tenantOf(context), ref), info);
      return info;
    } catch (error) {
      const failure = toFerryError(error);
      entry.failure = failure;
      if ((checksCallers && refusesCredentials(failure)) || (!hasFallback && lacksModel(failure)))
        entry.info = undefined;
      throw failure;
    } finally {
      entry.fetchedMs = clock.now();
    }
  }

  /** Calls share a fetch, so it carries no call's id, and no caller's deadline or departure ends it. */
  function fetch(entry: Entry, ref: ModelRef, context: CallContext): Promise<ModelInfo> {
    entry.pending ??= load(entry, ref, context).finally(() => (entry.pending = undefined));
    return entry.pending;
  }

  /** A wait for metadata is the target's time too. */
  function waitFor<T>(result: Promise<T>, context: CallContext, waitMs = 2 * LOOKUP_TIMEOUT_MS): Promise<T> {
    // A caller who has left never looks at the result.
    result.catch(ignore);
    return within(waitMs, context, clock, () => result).finally(context.record?.wait());
  }

  function atHand(ref: ModelRef, context: CallContext): ModelInfo | undefined {
    const { info, failure, fetchedMs, pending } = entryFor(ref, context);
    return !failure && !pending && clock.now() - fetchedMs < FRESH_MS ? info : undefined;
  }

  async function describe(ref: ModelRef, context: CallContext): Promise<ModelInfo> {
    const entry = entryFor(ref, context);
    const { info, failure, fetchedMs, pending } = entry;
    const nowMs = clock.now();
    const ageMs = nowMs - fetchedMs;
    if (!info) {
      if (failure && ageMs < PAUSE_MS && !maySoonPass(failure)) throw failure;
      return waitFor(fetch(entry, ref, context), context);
    }
    if (!pending && ageMs >= (failure ? PAUSE_MS : FRESH_MS)) {
      entry.waitUntilMs = ageMs >= LULL_MS ? nowMs + LULL_WAIT_MS : 0;
      fetch(entry, ref, context).catch(ignore);
    }
    if (!entry.pending || nowMs >= entry.waitUntilMs) return info;
    await waitFor(entry.pending, context, entry.waitUntilMs - nowMs).catch(ignore);
    return entry.info ?? Promise.reject(entry.failure);
  }

  /**
   * The fallback answers a caller who has no metadata yet in the form that a caller without credentials was shown. Only
   * an outage lends it the form that someone else's credentials fetched.
   */
  function describeOrBorrow(ref: ModelRef, context: CallContext): Promise<ModelInfo> {
    return describe(ref, context).catch((error: FerryError) => {
      if (refusesCredentials(error)) throw error;
      const key = keyOf(tenantOf(context), ref);
      const lent = lacksModel(error) ? undefined : ofTenants?.get(key);
      return lent ?? entries.get(key)?.info ?? Promise.reject(error);
    });
  }

  async function check(doubt: Doubt, entry: Entry, ref: ModelRef, context: CallContext): Promise<void> {
    let last = entry.checks[doubt];
    if (!last || clock.now() - last.startMs >= PAUSE_MS) {
      // A fetch that is under way may have been answered before the model changed.
      const done = Promise.allSettled([entry.pending]).then(() => fetch(entry, ref, context).catch(ignore));
      last = entry.checks[doubt] = { startMs: clock.now(), done };
    }
    // Metadata that is failing may be hung, and would then hold up every such call.
    if (!entry.failure) await waitFor(last.done, context).catch(ignore);
  }

  async function unlessDtypesChanged(
    response: InferResponse,
    request: InferRequest,
    context: CallContext,
  ): Promise<InferResponse> {
    const entry = entryFor(request, context);
    if (entry.info) await check("rounding", entry, request, context);
    if (!entry.info || hasDtypesOf(entry.info, request)) return response;
    const message =
      "the model's dtypes changed during the call, whose values may have been rounded; call again";
    throw new FerryError("ABORTED", message, { fault: "upstream", sent: true });
  }

  return {
    ...inner,
    infer: (request, context) =>
      inner
        .infer(request, context)
        .then((response) =>
          response.mayBeRounded ? unlessDtypesChanged(response, request, context) : response,
        ),
    atHand,
    describe: hasFallback ? describeOrBorrow : describe,
    async refresh(ref, context): Promise<void> {
      const entry = entries.peek(keyOf(callerOf(context), ref));
      if (entry?.info) await check("failure", entry, ref, context);
    },
  };
}

function keyOf(caller: string, { model, version, label }: ModelRef): string {
  return caller + ((version ?? label) === undefined ? `:${model}` : JSON.stringify([model, version, label]));
}

/** Whether the metadata still gives each tensor the dtype that the call was bound with. A lone one may be renamed. */
function hasDtypesOf(info: ModelInfo, { signature, method }: InferRequest): boolean {
  const stated = selectSignature(info, method);
  return (["inputs", "outputs"] as const).every((side) => {
    const [used, now] = [signature?.[side] ?? [], stated?.[side] ?? []];
    return used.every(({ name, dtype }) => {
      const spec = used.length === 1 && now.length === 1 ? now[0] : now.find((each) => each.name === name);
      return (spec?.dtype ?? dtype) === dtype;
    });
  });
}

/** Finding an upstream unreachable is quick, and its return should be seen at once. So should a renewed credential. */
function maySoonPass(failure: FerryError): boolean {
  return failure.code === "UNAVAILABLE" || refusesCredentials(failure);
}

function refusesCredentials({ code }: FerryError): boolean {
  return code === "UNAUTHENTICATED" || code === "PERMISSION_DENIED";
}

/** Some servers blame the caller for a model or version that they lack. */
function lacksModel({ code, fault }: FerryError): boolean {
  return code === "NOT_FOUND" || fault === "caller";
}

function noMetadata(error: unknown): ModelInfo {
  if (error instanceof FerryError && error.code === "UNIMPLEMENTED") return UNKNOWN_MODEL;
  throw error;
}

function ignore(): void {}
