import type { Endpoint, Feature } from "../../ir/backend.js";
import { backgroundContext, LOOKUP_TIMEOUT_MS, within } from "../../ir/deadline.js";
import type { Eventually } from "../../support/eventually.js";
import { createReplica, type Replica, type ReplicaOptions, type ReplicaState } from "./replica.js";

const RESOLVE_MS = 5000;
export const NO_ADDRESS = "its name has no address";

/** The replicas behind one URL. */
export interface ReplicaSet {
  readonly carries: ReadonlySet<Feature>;
  /** Empty while a name has never resolved. */
  current(): Eventually<readonly Replica[]>;
  /** A name that has no replicas yet stands for them, and is unhealthy once a lookup has failed. */
  states(): ReplicaState[];
  close(): Promise<void>;
}

export interface ReplicaSource {
  readonly url: string;
  /** The IP addresses of the URL's host. Absent where the URL means one server. */
  readonly resolve?: () => Promise<readonly string[]>;
  /** As logs and metrics name the server at `ip`, or with none the URL's own. */
  addressOf(ip?: string): string;
  open(ip?: string): Endpoint;
}

/** Makes a replica of each address of a name, and follows the name from its first use on. */
export function createReplicaSet(
  { url, resolve, addressOf, open }: ReplicaSource,
  options: ReplicaOptions,
): ReplicaSet {
  const { clock, log } = options;
  const sample = open();
  void sample.close();
  let replicas = resolve ? [] : [createReplica({ id: url, address: addressOf() }, open, options)];
  let ofName: ReplicaState = { address: addressOf(), isHealthy: true, sinceMs: clock.now() };
  let resolving: Promise<void> | undefined;
  let cancelTimer = (): void => {};
  let closed = false;

  function noteNoAddress(): void {
    const { address, isHealthy, sinceMs } = ofName;
    const atMs = clock.now();
    if (isHealthy) log.warn({ replica: address, upstream: url }, "an upstream's name has no address");
    ofName = {
      address,
      isHealthy: false,
      sinceMs: isHealthy ? atMs : sinceMs,
      lastFailure: { atMs, cause: NO_ADDRESS },
    };
  }

  async function lookUp(addresses: NonNullable<typeof resolve>): Promise<void> {
    cancelTimer();
    const ips = await within(LOOKUP_TIMEOUT_MS, backgroundContext(), clock, addresses).catch(
      (error: Error) => {
        log.debug({ upstream: url, reason: error.message }, "a name did not resolve");
        return [];
      },
    );
    if (closed) return;
    // The last known addresses outlive a failure of DNS.
    if (ips.length > 0) {
      const known = new Map(replicas.map((replica) => [replica.id, replica]));
      replicas = [...new Set(ips)].map((ip) => {
        const id = `${url} at ${ip}`;
        return known.get(id) ?? createReplica({ id, address: addressOf(ip) }, () => open(ip), options);
      });
      for (const replica of known.values()) if (!replicas.includes(replica)) void replica.close();
    } else if (replicas.length === 0) noteNoAddress();
    cancelTimer = clock.after(
      replicas.length > 0 ? RESOLVE_MS : options.probeMs,
      () => void lookUp(addresses),
    );
  }

  return {
    carries: sample.carries,
    current(): Eventually<readonly Replica[]> {
      if (!resolve || replicas.length > 0) return replicas;
      resolving ??= lookUp(resolve);
      return resolving.then(() => replicas);
    },
    states: () => (replicas.length > 0 ? replicas.map((replica) => replica.state()) : [ofName]),
    async close(): Promise<void> {
      closed = true;
      cancelTimer();
      await Promise.all(replicas.splice(0).map((replica) => replica.close()));
    },
  };
}
