// Turns a config's routes into a routing table, over the upstreams and models that they name.

import { statSync } from "node:fs";
import {
  type Config,
  defaultRoute,
  type EmbeddedConfig,
  type RouteConfig,
  upstreamOf,
} from "./config/schema.js";
import type { UpstreamConfig } from "./config/upstream-schema.js";
import { connectUpstream } from "./connect-upstream.js";
import type { EmbeddedModel } from "./fallback/load-model.js";
import type { Host } from "./host.js";
import type { Backend } from "./ir/backend.js";
import type { ServedBy } from "./ir/call.js";
import type { FerryError } from "./ir/error.js";
import type { Log } from "./ir/log.js";
import { balance, type Reachable } from "./proxy/balance.js";
import { backgroundContext, SYSTEM_CLOCK } from "./proxy/clock.js";
import { loadHooks } from "./proxy/hooks.js";
import type { Lease } from "./proxy/pool.js";
import type { ReplicaSet } from "./proxy/replica-set.js";
import { withRetries } from "./proxy/retry.js";
import { createRoute } from "./proxy/route.js";
import { createRouter, type RouteEntry, type Router } from "./proxy/router.js";
import { createTarget, type Target } from "./proxy/target.js";
import { withWireForm } from "./proxy/wire-form.js";

const TIMEOUT_MS = 60_000;
/** Short enough that the fallback still answers clients that give up after ten seconds. */
const TIMEOUT_BEFORE_FALLBACK_MS = 5000;

export interface RouteSummary {
  /** "*" for the route that takes every other name. */
  readonly model: string;
  readonly methods: readonly string[];
  readonly upstreams: readonly string[];
  readonly embedded?: { readonly path: string; readonly provider: string };
}

export interface Routing {
  readonly router: Router;
  summaries(): RouteSummary[];
  /** Has every embedded model look at its folder now. */
  rescan(): Promise<void>;
}

/** A route with what it runs on. */
interface Opened {
  readonly route: RouteConfig;
  readonly upstream?: UpstreamConfig;
  readonly replicas: readonly ReplicaSet[];
  readonly model?: EmbeddedModel;
}

/** Everything is taken from `lease`, keyed by the settings that it was opened with, so a reload keeps what has not changed. */
export async function openRouting(
  config: Config,
  log: Log,
  lease: Lease,
  loadModel: Host["loadModel"],
): Promise<Routing> {
  const { device, deviceId, threads, pollMs } = config;
  const all: Opened[] = [];

  function load(name: string, embedded: EmbeddedConfig): Promise<EmbeddedModel> {
    const { versionPolicy, labels, maxQueue, maxMemoryBytes } = embedded;
    const settings = {
      versionPolicy,
      labels,
      maxQueue,
      maxMemoryBytes,
      name,
      path: embedded.path,
      device: embedded.device ?? device,
      deviceId: embedded.deviceId ?? deviceId,
      threads: embedded.threads ?? threads,
      pollMs,
    };
    return lease.take(settings, () => loadModel({ ...settings, log }));
  }

  async function openRoute(route: RouteConfig): Promise<Backend> {
    const upstream = upstreamOf(route, config);
    const opened = {
      route,
      upstream,
      replicas: upstream ? await connectUpstream(upstream, config, log, lease) : [],
      model: route.embedded && (await load(route.model, route.embedded)),
    };
    all.push(opened);
    const hooksChangedMs = [upstream?.hooks, route.embedded?.hooks].map(
      (path) => path && statSync(path, { throwIfNoEntry: false })?.mtimeMs,
    );
    return lease.take({ route, upstream, device, deviceId, threads, pollMs, hooksChangedMs }, () =>
      assemble(opened, config, log),
    );
  }

  const entries: RouteEntry[] = [];
  for (const route of config.routes)
    entries.push({ model: route.model, methods: route.methods, backend: await openRoute(route) });
  return {
    router: createRouter(entries, config.upstream && (await openRoute(defaultRoute("*")))),
    summaries: () => all.map(summaryOf),
    rescan: async () => void (await Promise.all(all.map(({ model }) => model?.rescan()))),
  };
}

async function assemble(
  { route, upstream, replicas, model }: Opened,
  { limits }: Config,
  log: Log,
): Promise<Backend> {
  const { embedded, signature, idempotent } = route;

  async function targetOf(
    endpoint: Reachable,
    settings: UpstreamConfig | EmbeddedConfig,
    role: ServedBy,
  ): Promise<Target> {
    return createTarget(endpoint, {
      methods: new Map(),
      forwardHeaders: [],
      ...settings,
      role,
      idempotent,
      limits,
      cast: settings.cast ?? route.cast,
      timeoutMs:
        settings.timeoutMs ?? (role === "upstream" && embedded ? TIMEOUT_BEFORE_FALLBACK_MS : TIMEOUT_MS),
      hooks: settings.hooks === undefined ? undefined : await loadHooks(settings.hooks),
      listedMethods: route.methods,
      clock: SYSTEM_CLOCK,
      log,
    });
  }

  const reach = ({ retry }: UpstreamConfig): Reachable =>
    withRetries(balance(replicas, { hasFallback: model !== undefined, clock: SYSTEM_CLOCK }), {
      ...retry,
      idempotent,
      clock: SYSTEM_CLOCK,
    });
  const remote = upstream && (await targetOf(reach(upstream), upstream, "upstream"));
  const local =
    model &&
    embedded &&
    (await targetOf(
      withWireForm(model, embedded.wire, limits),
      embedded,
      upstream ? "fallback" : "embedded",
    ));
  // A mapping that does not fit the model is found now, not when the upstream goes down.
  await local?.describe({ model: route.model }, backgroundContext()).catch((error: FerryError) => {
    if (error.code === "FAILED_PRECONDITION") throw new Error(`model "${route.model}": ${error.message}`);
  });
  const cast = upstream?.cast ?? embedded?.cast ?? route.cast;
  const backend = createRoute({
    signature,
    primary: (remote ?? local) as Target,
    fallback: remote && local,
    idempotent,
    cast,
    limits,
    clock: SYSTEM_CLOCK,
    log,
  });
  // Learning the upstream's signature early lets the fallback keep its form from the first call.
  if (remote && local) backend.describe({ model: route.model }, backgroundContext()).catch(() => {});
  return backend;
}

function summaryOf({ route: { model: name, methods, embedded }, upstream, model }: Opened): RouteSummary {
  const upstreams = upstream?.url.map(({ text }) => text) ?? [];
  return {
    model: name,
    methods,
    upstreams,
    embedded: model && embedded && { path: embedded.path, provider: model.provider },
  };
}
