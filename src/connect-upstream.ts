import type { Config } from "./config/schema.js";
import type { UpstreamConfig } from "./config/upstream-schema.js";
import type { Endpoint } from "./ir/backend.js";
import type { Log } from "./ir/log.js";
import { SYSTEM_CLOCK } from "./proxy/clock.js";
import type { Lease } from "./proxy/pool.js";
import { createReplicaSet, type ReplicaSet } from "./proxy/replica-set.js";
import { resolverOf } from "./transport/resolve-name.js";
import { openUpstreamAccess } from "./transport/upstream-access.js";

/** A replica outlives its routing table, so nothing here may close over one: that would chain every table to the one before. */
export async function connectUpstream(
  upstream: UpstreamConfig,
  { limits, pollMs }: Config,
  log: Log,
  lease: Lease,
): Promise<ReplicaSet[]> {
  const { scheme, settings, tls, credentials, ejection } = upstream;
  const access = await lease.take({ tls, credentials }, () =>
    openUpstreamAccess({ tls, credentials }, { pollMs, log }),
  );
  const replicas: ReplicaSet[] = [];
  for (const { text, address } of upstream.url) {
    const open = (ip?: string): Endpoint => scheme.connect({ ...address, access, ip }, settings, limits);
    const source = { url: text, resolve: resolverOf(address), open };
    const key = { text, settings, tls, credentials, ejection };
    replicas.push(
      await lease.take(key, () => createReplicaSet(source, { ...ejection, clock: SYSTEM_CLOCK, log })),
    );
  }
  return replicas;
}
