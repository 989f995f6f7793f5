// Opens one listener with every protocol on it.
import { PROTOS } from "./codecs/protobuf/schema.js";
import type { Config, ListenerConfig } from "./config/schema.js";
import { adminApi } from "./telemetry/admin-api.js";
import type { Metrics } from "./telemetry/metrics.js";
import { TRANSLATORS } from "./translators/list.js";
import type { Services } from "./translators/translator.js";
import { healthRoutes } from "./transport/grpc-health.js";
import { reflectionRoutes } from "./transport/grpc-reflection.js";
import { listenGrpc } from "./transport/grpc-server.js";
import { openRelay } from "./transport/http-relay.js";
import { listenHttp } from "./transport/http-server.js";
import type { Listener } from "./transport/listener.js";

/** The two main ports, and then the config's `listeners`. */
export function listenersOf(config: Config): ListenerConfig[] {
  return [
    { protocol: "grpc", host: config.grpcHost, port: config.port },
    { protocol: "rest", host: config.restHost, port: config.restPort },
    ...config.listeners,
  ];
}

export async function listen(
  listener: ListenerConfig,
  config: Config,
  services: Services,
  metrics: Metrics,
): Promise<Listener> {
  const { protocol, host = config.host, port = 0, path, relay: relayed = config.relay } = listener;
  const { limits, log, isReady } = services;
  const options = { host, port, path, limits, log };
  const served = Object.entries(TRANSLATORS).map(
    ([name, translator]) =>
      [translator, { ...services, backend: metrics.measure(services.backend, name) }] as const,
  );
  if (protocol === "grpc") {
    const routes = served.flatMap(([translator, own]) => translator.grpc?.(own) ?? []);
    return listenGrpc([...routes, ...healthRoutes(routes, isReady), ...reflectionRoutes(PROTOS)], options);
  }
  const apis = served.flatMap(([translator, own]) => translator.http?.(own) ?? []);
  const relay = relayed && (await openRelay(relayed, log));
  const { address, close } = await listenHttp([adminApi(isReady, metrics.registry), ...apis], options, relay);
  return { address, close: (graceMs) => close(graceMs).then(() => relay?.close()) };
}
