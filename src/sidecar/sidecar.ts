// The one place that opens things and joins them: the store, the routing table, the listeners, and their reload.

import { setTimeout as pause } from "node:timers/promises";
import { listenerSettingsFor } from "../config/look-up.js";
import type { Config } from "../config/specs.js";
import { COPIES_PER_CROSSING } from "../fallback/charged-model.js";
import type { Backend } from "../ir/backend.js";
import type { ModelRef } from "../ir/call.js";
import { backgroundContext } from "../ir/deadline.js";
import { FerryError } from "../ir/error.js";
import { chargedStore } from "../store/charged-store.js";
import { unlessAborted } from "../support/call-signal.js";
import { SYSTEM_CLOCK } from "../support/clock.js";
import type { Log } from "../support/log.js";
import { createLog } from "../telemetry/log.js";
import { registerMemoryMetrics } from "../telemetry/memory-metrics.js";
import { openTelemetry, type Telemetry } from "../telemetry/open-telemetry.js";
import type { ReloadHistory } from "../telemetry/reload-history.js";
import { TRANSLATORS } from "../translators/list.js";
import { Admission } from "../transport/admission.js";
import type { Listener } from "../transport/listener.js";
import { createGuards } from "../transport/security/guard.js";
import type { LiveReading } from "../verify/shadow/live-run.js";
import { connectServer } from "./connect-server.js";
import { listen } from "./listen.js";
import { openLiveRouting } from "./live-routing.js";
import { openBudget } from "./open-budget.js";
import { bufferBytesOf } from "./open-store.js";
import { type ProcessRole, SINGLE_PROCESS } from "./process-role.js";
import { checkStartKeys, notReloaded } from "./reload.js";
import type { RouteSummary } from "./routing.js";
import { startingRouting } from "./starting-routing.js";
import { openStatus } from "./status/open-status.js";
import type { Pulse } from "./status/pulse.js";

export interface SidecarOptions {
  /** False opens no port, for a program that only calls `backend`. */
  readonly listen?: boolean;
  /** Takes the log's lines in place of standard error. */
  readonly logger?: Log;
  /** Reads the config again, for a reload. */
  readonly readConfig?: () => Config;
  /** The file that it is read from, for the commands in a shadow's report. */
  readonly configFile?: string;
  /** How models, the store and ports are had. By default they are this process's own. */
  readonly role?: ProcessRole;
  /** Keeps the ports shut until the routes are open, for a worker whose calls another can take meanwhile. */
  readonly listensLast?: boolean;
  /** Gives up the start, which then rejects with this signal's reason. It does nothing to a sidecar that has started. */
  readonly stop?: AbortSignal;
}

export interface Sidecar {
  /** `host:port`, with the port really bound. Empty when there is no such listener. */
  readonly grpcAddress: string;
  readonly restAddress: string;
  readonly listeners: readonly {
    readonly protocol: "grpc" | "rest";
    readonly address: string;
    readonly tls?: boolean;
  }[];
  routes(): readonly RouteSummary[];
  /** The routes, for calls from inside the process. */
  readonly backend: Backend;
  /** What this process's shadows have found so far. `judgeReadings` gives the verdict, and what it is waiting for. */
  readShadows(): Promise<LiveReading[]>;
  /** This process's part of the status page. */
  pulse(): Pulse;
  /** Puts the config's routes in force with no failed call. A bad config rejects, and the old one stays. */
  reload(): Promise<void>;
  readonly lastReload: ReloadHistory["last"];
  /** Lets calls in flight finish, and then releases everything. */
  close(): Promise<void>;
}

/** What `serve` runs: one sidecar, or several workers. */
export type Served = Omit<Sidecar, "backend" | "readShadows" | "pulse">;

/** Wires the parts together. If any of them cannot start, the others are closed again. */
export async function startSidecar(config: Config, options: SidecarOptions = {}): Promise<Sidecar> {
  const { limits, shutdown, pollMs } = config;
  const { role = SINGLE_PROCESS, configFile, stop } = options;
  let closing: Promise<void> | undefined;
  const log = createLog(config, options.logger);
  const listeners: (Listener & { protocol: "grpc" | "rest"; tls: boolean })[] = [];
  const rollouts = role.createRolloutKeeper({ clock: SYSTEM_CLOCK, log });
  const resources: { close(): Promise<void> }[] = [];

  const routing = startingRouting(config.routing, SYSTEM_CLOCK);
  const routes = (): readonly RouteSummary[] => routing.opened()?.current().summaries() ?? [];
  const loads = new AbortController();

  function own<T extends { close(): Promise<void> }>(resource: T): T {
    resources.push(resource);
    return resource;
  }

  async function release(): Promise<void> {
    // The start, or a reload, may be waiting for a model or a hook that takes minutes.
    loads.abort(shuttingDown());
    routing.end();
    await Promise.all(listeners.splice(0).map((listener) => listener.close(shutdown.graceMs)));
    await Promise.all(resources.splice(0).map((resource) => resource.close()))
      // The routes' last comparisons are in by then.
      .finally(rollouts.close)
      .finally(log.close);
  }

  try {
    const budget = openBudget(config.memory, log);
    const opened = own(await unlessAborted(role.openStore(config.store, limits, log), stop));
    const store = chargedStore(opened, bufferBytesOf(config.store));
    const telemetry: Telemetry = own(await openTelemetry(config, TRANSLATORS, routes, log));
    const admission = new Admission(limits, budget);
    registerMemoryMetrics(telemetry.registry, admission);
    const reloads = role.createReloadHistory(telemetry.registry);
    // The library's own calls have no account, so only a sidecar that listens bounds what a model gives.
    const maxOutputBytes =
      options.listen === false ? undefined : Math.floor(budget.largestCallBytes / COPIES_PER_CROSSING);
    const deps = {
      limits,
      pollMs,
      log,
      configFile,
      rollouts,
      connectServer,
      loadModel: role.loadModel,
      isInWorker: config.workers > 1,
      maxOutputBytes,
    };
    const { router } = routing;

    async function openRoutes(): Promise<void> {
      const opening = openLiveRouting(config.routing, {
        ...deps,
        clock: SYSTEM_CLOCK,
        metrics: telemetry.migration,
        onEjected: telemetry.countEjection,
        closing: loads.signal,
      });
      // One that is given up releases what it has opened by itself, which `release` waits for.
      own({
        close: () =>
          opening.then(
            (live) => live.close(),
            () => {},
          ),
      });
      routing.end(await unlessAborted(opening, stop));
    }

    async function isReady(): Promise<boolean> {
      if (closing || !routing.opened()) return false;
      // With no routes, the store is all that is served.
      return routes().length === 0 || router.isReady(backgroundContext());
    }

    async function reload(): Promise<void> {
      if (closing) throw shuttingDown();
      const live = await routing.wait(backgroundContext());
      try {
        const next = options.readConfig?.() ?? config;
        const changed = checkStartKeys(config, next);
        await live.replace(next.routing);
        if (changed.length > 0)
          log.warn({ keys: changed }, "these keys have changed, but take effect only at a restart");
        reloads.succeeded(changed);
        log.info({}, "the config is reloaded");
      } catch (cause) {
        reloads.failed(cause);
        throw notReloaded(cause, log);
      }
    }

    const readShadows = async (): Promise<LiveReading[]> => routing.opened()?.current().readShadows() ?? [];
    const status = openStatus({
      config,
      clock: SYSTEM_CLOCK,
      budget,
      table: () => routing.opened()?.current(),
      isClosing: () => closing !== undefined,
      listeners: () => listeners,
      lastReload: reloads.last,
      readShadows: () => role.readShadows(readShadows),
      readPulses: role.readPulses,
    });
    if (options.listen !== false) telemetry.onFinished(status.addCall);
    const exposed = {
      readStatus: status.read,
      ...telemetry,
      registry: role.expose(telemetry.registry),
      readShadows: () => role.readShadows(readShadows),
      routes: () => routing.opened()?.current().summaries() ?? [],
    };
    const guards = own(createGuards(config.auth, { pollMs, log }));
    if (options.listensLast) await openRoutes();
    for (const listener of options.listen === false ? [] : await role.assignPorts(config.listeners)) {
      const guard = guards.of(listener.tls);
      const services = {
        backend: router,
        modelNames: router.names,
        store,
        limits,
        log,
        isReady,
        reload: () => role.reload(reload),
        settingsFor: (ref: ModelRef) =>
          listenerSettingsFor(routing.opened()?.current().spec ?? config.routing, listener, ref),
      };
      listeners.push({
        ...(await listen(listener, services, routing.relayer, admission, exposed, guard)),
        tls: guard.tls !== undefined,
        protocol: listener.protocol,
      });
    }
    if (!options.listensLast) await openRoutes();
    const addressOf = (wanted: string): string =>
      listeners.find(({ protocol }) => protocol === wanted)?.address ?? "";
    return {
      grpcAddress: addressOf("grpc"),
      restAddress: addressOf("rest"),
      listeners: listeners.map(({ protocol, address, tls }) => ({ protocol, address, ...(tls && { tls }) })),
      routes,
      backend: telemetry.measure(router, "library"),
      readShadows,
      pulse: status.pulse,
      reload,
      lastReload: reloads.last,
      // Readiness fails from here on, and the delay lets a load balancer see that before the ports close.
      close: () => (closing ??= pause(shutdown.delayMs).then(release)),
    };
  } catch (error) {
    await release();
    throw error;
  }
}

function shuttingDown(): FerryError {
  return new FerryError("UNAVAILABLE", "the sidecar is shutting down");
}
