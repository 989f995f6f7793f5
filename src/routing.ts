// Turns a config's routes into a routing table, opening the upstreams and models that they name.
import { type Config, type EmbeddedConfig, type RouteConfig, upstreamOf } from "./config/schema.js";
import type { UpstreamConfig } from "./config/upstream-schema.js";
import { loadModel } from "./fallback/load-model.js";
import type { Backend, Endpoint } from "./ir/backend.js";
import type { ServedBy } from "./ir/call.js";
import type { Log } from "./ir/log.js";
import { backgroundContext, SYSTEM_CLOCK } from "./proxy/clock.js";
import { loadHooks } from "./proxy/hooks.js";
import { createRoute } from "./proxy/route.js";
import { createRouter, type RouteEntry, type Router } from "./proxy/router.js";
import { createTarget, type Target } from "./proxy/target.js";

const TIMEOUT_MS = 60_000;
/** Short enough that the fallback still answers clients that give up after ten seconds. */
const TIMEOUT_BEFORE_FALLBACK_MS = 5000;

const ANY_MODEL: RouteConfig = { model: "*", methods: [], cast: "round" };

export interface RouteSummary {
  /** "*" for the route that takes every other name. */
  readonly model: string;
  readonly methods: readonly string[];
  readonly upstreams: readonly string[];
  readonly embedded?: { readonly path: string; readonly provider: string };
}

export interface Routing {
  readonly router: Router;
  readonly summaries: readonly RouteSummary[];
}

/** Each endpoint is handed to `own` as it opens, so that the caller can close it even when a later one fails. */
export async function openRouting(
  config: Config,
  log: Log,
  own: <T extends Endpoint>(endpoint: T) => T,
): Promise<Routing> {
  const connections = new Map<UpstreamConfig, Endpoint[]>();
  const summaries: RouteSummary[] = [];

  function connect(upstream: UpstreamConfig): Endpoint[] {
    const replicas =
      connections.get(upstream) ??
      upstream.url.map(({ address }) =>
        own(upstream.scheme.connect(address, upstream.settings, config.limits)),
      );
    connections.set(upstream, replicas);
    return replicas;
  }

  async function targetOf(
    replicas: Endpoint[],
    settings: UpstreamConfig | EmbeddedConfig,
    route: RouteConfig,
    role: ServedBy,
  ): Promise<Target> {
    return createTarget(replicas, {
      methods: new Map(),
      forwardHeaders: [],
      ...settings,
      role,
      limits: config.limits,
      cast: settings.cast ?? route.cast,
      timeoutMs:
        settings.timeoutMs ??
        (role === "upstream" && route.embedded ? TIMEOUT_BEFORE_FALLBACK_MS : TIMEOUT_MS),
      hooks: settings.hooks === undefined ? undefined : await loadHooks(settings.hooks),
      listedMethods: route.methods,
      clock: SYSTEM_CLOCK,
      log,
    });
  }

  async function openRoute(route: RouteConfig): Promise<Backend> {
    const { model: name, methods, embedded, signature, cast } = route;
    const upstream = upstreamOf(route, config);
    const model =
      embedded &&
      own(await loadModel({ name, path: embedded.path, device: embedded.device ?? config.device, log }));
    const remote = upstream && (await targetOf(connect(upstream), upstream, route, "upstream"));
    const local =
      model && embedded && (await targetOf([model], embedded, route, upstream ? "fallback" : "embedded"));
    // A mapping that does not fit the model is found now, not when the upstream goes down.
    await local
      ?.describe({ model: name }, backgroundContext())
      .catch((error: Error) => Promise.reject(new Error(`model "${name}": ${error.message}`)));
    summaries.push({
      model: name,
      methods,
      upstreams: upstream?.url.map(({ text }) => text) ?? [],
      embedded: model && embedded && { path: embedded.path, provider: model.provider },
    });
    const primary = (remote ?? local) as Target;
    return createRoute({
      signature,
      primary,
      fallback: remote && local,
      cast: upstream?.cast ?? embedded?.cast ?? cast,
      clock: SYSTEM_CLOCK,
      log,
    });
  }

  const entries: RouteEntry[] = [];
  for (const route of config.routes) {
    const backend = await openRoute(route);
    entries.push({ model: route.model, methods: route.methods, backend });
    // Learning the upstream's signature early lets the fallback keep its form from the first call.
    if (route.embedded) backend.describe({ model: route.model }, backgroundContext()).catch(() => {});
  }
  return { router: createRouter(entries, config.upstream && (await openRoute(ANY_MODEL))), summaries };
}
