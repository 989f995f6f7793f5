import { PROTOS } from "./codecs/protobuf/schema.js";
import { listenerSettings } from "./config/listener-settings.js";
import type { Config, ListenerConfig } from "./config/schema.js";
import { openStore } from "./open-store.js";
import { backgroundContext } from "./proxy/clock.js";
import { openRouting, type RouteSummary } from "./routing.js";
import { adminApi } from "./telemetry/admin-api.js";
import { createLog } from "./telemetry/log.js";
import { createMetrics } from "./telemetry/metrics.js";
import { TRANSLATORS } from "./translators/list.js";
import { healthRoutes } from "./transport/grpc-health.js";
import { reflectionRoutes } from "./transport/grpc-reflection.js";
import { listenGrpc } from "./transport/grpc-server.js";
import { openRelay } from "./transport/http-relay.js";
import { listenHttp } from "./transport/http-server.js";
import type { Listener } from "./transport/listener.js";

const SHUTDOWN_GRACE_MS = 10_000;

export interface Sidecar {
  /** `host:port`, with the port really bound. */
  readonly grpcAddress: string;
  readonly restAddress: string;
  /** Those two, and then the config's `listeners`. */
  readonly listeners: readonly { readonly protocol: "grpc" | "rest"; readonly address: string }[];
  readonly routes: readonly RouteSummary[];
  /** Lets calls in flight finish, and then releases everything. */
  close(): Promise<void>;
}

/** Wires the parts together. If any of them cannot start, the others are closed again. */
export async function startSidecar(config: Config): Promise<Sidecar> {
  const { limits } = config;
  const log = createLog(config.logLevel);
  const listeners: (Listener & { protocol: "grpc" | "rest" })[] = [];
  const resources: { close(): Promise<void> }[] = [];

  function own<T extends { close(): Promise<void> }>(resource: T): T {
    resources.push(resource);
    return resource;
  }

  async function close(): Promise<void> {
    await Promise.all(listeners.splice(0).map((listener) => listener.close(SHUTDOWN_GRACE_MS)));
    await Promise.all(resources.splice(0).map((resource) => resource.close()));
  }

  try {
    const store = own(await openStore(config.store, limits, log));
    const { router, summaries } = await openRouting(config, log, own);
    const metrics = createMetrics(config.routes.map(({ model }) => model));
    // With no routes, the store is all that is served.
    const isReady = async (): Promise<boolean> =>
      summaries.length === 0 || router.isReady(backgroundContext());

    async function listen(listener: ListenerConfig): Promise<Listener> {
      const { protocol, host = config.host, port = 0, path, relay = config.relay } = listener;
      const options = { host, port, path, limits, log };
      const served = Object.entries(TRANSLATORS).map(([name, translator]) => ({
        translator,
        services: {
          backend: metrics.measure(router, name),
          store,
          limits,
          log,
          isReady,
          settingsFor: listenerSettings(config, listener),
        },
      }));
      if (protocol === "grpc") {
        const routes = served.flatMap(({ translator, services }) => translator.grpc?.(services) ?? []);
        return listenGrpc(
          [...routes, ...healthRoutes(routes, isReady), ...reflectionRoutes(PROTOS)],
          options,
        );
      }
      const apis = served.flatMap(({ translator, services }) => translator.http?.(services) ?? []);
      return listenHttp(
        [adminApi(isReady, metrics.registry), ...apis],
        options,
        relay && own(await openRelay(relay, log)),
      );
    }

    const main: ListenerConfig[] = [
      { protocol: "grpc", port: config.port },
      { protocol: "rest", port: config.restPort },
    ];
    for (const listener of [...main, ...config.listeners])
      listeners.push({ ...(await listen(listener)), protocol: listener.protocol });
    const [grpcAddress, restAddress] = listeners.map(({ address }) => address) as [string, string];
    return {
      grpcAddress,
      restAddress,
      listeners: listeners.map(({ protocol, address }) => ({ protocol, address })),
      routes: summaries,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
