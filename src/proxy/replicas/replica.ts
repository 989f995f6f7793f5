import type { CallContext, Endpoint } from "../../ir/backend.js";
import { backgroundContext, LOOKUP_TIMEOUT_MS, within } from "../../ir/deadline.js";
import { type ErrorCode, FerryError, toFerryError, whyUnreached } from "../../ir/error.js";
import { charged } from "../../ir/memory/charge.js";
import type { Clock } from "../../support/clock.js";
import { promised } from "../../support/eventually.js";
import type { Log } from "../../support/log.js";
import { renewable } from "./renewable.js";

export interface EjectionSettings {
  /** How many calls in a row must fail to connect. */
  readonly failures: number;
  readonly probeMs: number;
}

export interface ReplicaOptions extends EjectionSettings {
  readonly clock: Clock;
  readonly log: Log;
  readonly onEjected?: (address: string) => void;
}

export interface ReplicaName {
  /** The same in every sidecar. */
  readonly id: string;
  /** `host:port`, `unix:path`, or a folder of recordings. A name's replicas each have their IP address as the host. */
  readonly address: string;
}

/** What may be shown of a replica. It holds no secret, and no text that a server wrote. */
export interface ReplicaState extends Pick<ReplicaName, "address"> {
  /** False while it is ejected. */
  readonly isHealthy: boolean;
  /** When `isHealthy` last changed, or else when the replica became known. */
  readonly sinceMs: number;
  /** The last failure of a call or a probe that put its health in doubt. It stays after a recovery. */
  readonly lastFailure?: { readonly atMs: number; readonly cause: string };
}

/** One server, with what its calls have shown of its health. */
export interface Replica extends ReplicaName {
  state(): ReplicaState;
  outstanding(): number;
  isEjected(): boolean;
  attempt<T>(context: CallContext, run: (endpoint: Endpoint) => Promise<T>): Promise<T>;
  /** Calls in flight finish first. */
  close(): Promise<void>;
}

/** A sick server answers with these, and so does a healthy one for a bad input, a slow call or a model that is loading. */
const AMBIGUOUS: ReadonlySet<ErrorCode> = new Set([
  "UNAVAILABLE",
  "DEADLINE_EXCEEDED",
  "INTERNAL",
  "UNKNOWN",
]);

/** Ejects a server that cannot be reached or fails a probe, and probes it until it answers. */
export function createReplica(
  { id, address }: ReplicaName,
  open: () => Endpoint,
  options: ReplicaOptions,
): Replica {
  const { failures, probeMs, clock, log, onEjected } = options;
  const connection = renewable(open);
  const closed = new AbortController();
  let outstanding = 0;
  let unreached = 0;
  let ejected = false;
  let sinceMs = clock.now();
  let lastFailure: ReplicaState["lastFailure"];
  /** From the start of a probe until the pause after it ends. */
  let watching = false;
  let doubt: "error" | "silence" | undefined;
  let cancelPause = (): void => {};

  function setEjected(value: boolean): void {
    if (!value) unreached = 0;
    if (value === ejected) return;
    ejected = value;
    sinceMs = clock.now();
    if (ejected) {
      log.warn({ replica: address, upstream: id, reason: lastFailure?.cause }, "a replica is ejected");
      onEjected?.(address);
    } else log.info({ replica: address, upstream: id }, "a replica is serving again");
  }

  function noteFailure(what: "a call" | "a probe", error: FerryError): void {
    lastFailure = { atMs: clock.now(), cause: whyUnreached(error) ?? `${what} ended with ${error.code}` };
  }

  function pause(): void {
    watching = true;
    cancelPause = clock.after(probeMs, () => {
      watching = false;
      if (ejected || doubt) void probe();
    });
  }

  async function probe(): Promise<void> {
    watching = true;
    // A connection to a frozen or vanished peer looks open for ever; only a new one tells.
    const stale = ejected || doubt === "silence";
    doubt = undefined;
    const context = { ...backgroundContext(), signal: closed.signal };
    const failure = await within(LOOKUP_TIMEOUT_MS, context, clock, (bounded) => {
      if (stale) connection.renew();
      const held = connection.hold();
      return promised(() => held.endpoint.list(bounded)).finally(() => connection.release(held));
    }).then(() => undefined, toFerryError);
    if (closed.signal.aborted) return;
    // A refused probe never reached the server, and so says nothing of it.
    if (failure?.turnedAway !== "refused") {
      const isSick = failure !== undefined && AMBIGUOUS.has(failure.code);
      if (isSick) noteFailure("a probe", failure);
      setEjected(isSick);
    }
    pause();
  }

  function suspect(kind: NonNullable<typeof doubt>): void {
    if (doubt !== "silence") doubt = kind;
    if (!watching && !closed.signal.aborted) void probe();
  }

  function judge(thrown: unknown): void {
    const error = toFerryError(thrown);
    const { code, fault, sent, turnedAway } = error;
    if (fault !== "upstream" || !AMBIGUOUS.has(code) || closed.signal.aborted) return;
    noteFailure("a call", error);
    if (code === "DEADLINE_EXCEEDED") suspect("silence");
    // A healthy gateway refuses several streams at once whenever it retires a connection.
    else if (sent || turnedAway) suspect("error");
    else if (++unreached >= failures) {
      setEjected(true);
      if (!watching) pause();
    }
  }

  return {
    id,
    address,
    state: () => ({ address, isHealthy: !ejected, sinceMs, lastFailure }),
    outstanding: () => outstanding,
    isEjected: () => ejected,
    async attempt<T>(context: CallContext, run: (endpoint: Endpoint) => Promise<T>): Promise<T> {
      const { signal } = context;
      signal.throwIfAborted();
      if (closed.signal.aborted)
        throw new FerryError("UNAVAILABLE", "the replica is gone", { fault: "upstream" });
      // Callers that give up before any timeout would otherwise hide a frozen server.
      const onAbort = (): void => suspect("silence");
      signal.addEventListener("abort", onAbort);
      outstanding++;
      const held = connection.hold();
      try {
        const result = await charged(context, () => run(held.endpoint));
        unreached = 0;
        return result;
      } catch (error) {
        if (!signal.aborted) judge(error);
        throw error;
      } finally {
        connection.release(held);
        outstanding--;
        signal.removeEventListener("abort", onAbort);
      }
    },
    close(): Promise<void> {
      closed.abort();
      cancelPause();
      return connection.close();
    },
  };
}
