// The primary: it serves no call itself, but owns the models, the store, the rollouts and the workers' lives.

import { Registry } from "prom-client";
import type { Config, StoreSpec } from "../../config/specs.js";
import { unlessAborted } from "../../support/call-signal.js";
import { SYSTEM_CLOCK } from "../../support/clock.js";
import { reclaimOnGrowth } from "../../support/reclaim-memory.js";
import { createLog } from "../../telemetry/log.js";
import { registerLogMetrics } from "../../telemetry/metrics.js";
import { createReloadHistory } from "../../telemetry/reload-history.js";
import { createRolloutKeeper } from "../../verify/rollout/keeper.js";
import { openStore } from "../open-store.js";
import { checkStartKeys, notReloaded, reloadFailure } from "../reload.js";
import type { Served, SidecarOptions } from "../sidecar.js";
import { createPulseTotals } from "../status/pulse.js";
import { forkWorker, type WorkerProcess } from "./fork-worker.js";
import type { Started } from "./methods.js";
import { createMetricTotals } from "./metric-totals.js";
import { pinnedPorts } from "./pinned-ports.js";
import { createShadowTotals } from "./shadow-totals.js";
import { hostModels } from "./shared-models.js";
import { rolloutMethods } from "./shared-rollouts.js";
import { livesInPrimary } from "./shared-store.js";

const RETRY_START_MS = 1000;
const SNAPSHOT_TIMEOUT_MS = 2000;
/** On top of the time that a worker's own drain may take. */
const KILL_MARGIN_MS = 5000;

/** Runs `config.workers` processes. Only the primary reads the config, so that they all have the same. */
export async function startWorkers(
  config: Config,
  { readConfig, configFile, stop }: Pick<SidecarOptions, "readConfig" | "configFile" | "stop">,
): Promise<Served> {
  const log = createLog(config);
  reclaimOnGrowth(log);
  // Where workers reach the store directly, this is a memory store that stays empty.
  const storeSpec: StoreSpec = livesInPrimary(config.store)
    ? config.store
    : { ...config.store, url: { kind: "memory" }, maxBytes: 0 };
  const store = await unlessAborted(openStore(storeSpec, config.limits, log), stop);
  const closer = new AbortController();
  const closing = closer.signal;
  const holdModels = hostModels(log, closing);
  const totals = createMetricTotals();
  const ownMetrics = new Registry();
  registerLogMetrics(ownMetrics);
  const history = createReloadHistory(ownMetrics);
  const shadows = createShadowTotals();
  const pulses = createPulseTotals(config.workers);
  const workers = new Set<WorkerProcess>();
  let inForce = config;
  let reloads: Promise<unknown> = Promise.resolve();
  const rollouts = createRolloutKeeper({
    clock: SYSTEM_CLOCK,
    log,
    onMove(key, position): void {
      // A worker that has ended needs no news, and one that is not yet listening asks when it opens the route.
      for (const worker of workers) worker.call("rolloutMoved", { key, position }).catch(() => {});
    },
  });
  const group = {
    ...rolloutMethods(rollouts),
    configInForce: () => ({ config: inForce, configFile, listensLast: serving().length > 0 }),
    portOf: pinnedPorts(config.listeners),
    reloadAll: reload,
    lastReload: history.last,
    metricsText,
    readAllPulses: () => pulses.read(serving()),
    readAllShadows: () => shadows.read([...workers].filter((worker) => worker.isServing())),
  };

  function serving(): WorkerProcess[] {
    return [...workers].filter((worker) => worker.isServing());
  }

  function fork(): WorkerProcess {
    const worker = forkWorker(group, holdModels(), store);
    workers.add(worker);
    worker.started.then(
      () => shadows.watch(worker, inForce),
      () => {},
    );
    void worker.ended.then((reason) => {
      workers.delete(worker);
      totals.retire(worker);
      shadows.retire(worker);
      pulses.retire(worker, reason);
    });
    return worker;
  }

  /** Rejects if the worker cannot start. A SIGHUP to the process group ends one that has yet to set its handlers. */
  async function startWorker(): Promise<Started> {
    const worker = fork();
    try {
      const started = await worker.started;
      void replaceWhenEnded(worker);
      return started;
    } catch (error) {
      if ((await worker.ended) === "SIGHUP" && !closing.aborted) return startWorker();
      throw error;
    }
  }

  async function replaceWhenEnded(worker: WorkerProcess): Promise<void> {
    const failure = await worker.started.then(
      () => undefined,
      (error: Error) => error.message,
    );
    const reason = await worker.ended;
    if (closing.aborted) return;
    log.error({ pid: worker.pid, reason: failure ?? reason }, "a worker has ended, and is replaced");
    setTimeout(() => closing.aborted || replaceWhenEnded(fork()), failure === undefined ? 0 : RETRY_START_MS);
  }

  function reload(): Promise<void> {
    const done = reloads.then(async () => {
      const next = nextConfig();
      await reloadEach(next);
      history.succeeded(checkStartKeys(config, next));
    });
    reloads = done.catch((error: Error) => history.failed(error.cause ?? error));
    return done;
  }

  function nextConfig(): Config {
    try {
      const next = readConfig?.() ?? config;
      checkStartKeys(config, next);
      return next;
    } catch (cause) {
      throw notReloaded(cause, log);
    }
  }

  /** In turn, so that routes which cannot be opened are refused once, before any worker has changed. */
  async function reloadEach(next: Config): Promise<void> {
    // A worker that is forked meanwhile starts on the old routes, and the loop over the set comes to it too.
    for (const worker of workers) {
      await worker.started
        .then(() => worker.call("reload", next))
        .then((refusal) =>
          refusal === undefined
            ? shadows.watch(worker, next)
            : Promise.reject(reloadFailure(new Error(refusal))),
        )
        .catch((error: unknown) => {
          if (worker.isServing()) throw error;
        });
    }
    inForce = { ...config, routing: next.routing };
  }

  async function metricsText(): Promise<string> {
    // A worker that does not answer counts as it last did.
    await Promise.allSettled(
      serving().map(async (worker) => {
        const snapshot = await worker.call("snapshot", undefined, AbortSignal.timeout(SNAPSHOT_TIMEOUT_MS));
        if (workers.has(worker)) totals.record(worker, snapshot);
      }),
    );
    totals.record(ownMetrics, await ownMetrics.getMetricsAsJSON());
    return totals.text();
  }

  async function drain(worker: WorkerProcess): Promise<void> {
    const timer = setTimeout(worker.kill, config.shutdown.delayMs + config.shutdown.graceMs + KILL_MARGIN_MS);
    if (worker.isServing()) worker.call("drain", undefined).catch(() => {});
    else worker.kill();
    await worker.ended;
    clearTimeout(timer);
  }

  async function close(): Promise<void> {
    closer.abort();
    await Promise.all([...workers].map(drain));
    await rollouts.close();
    await store.close().finally(log.close);
  }

  try {
    // The first starts alone: it meets any error once, and clears a stale socket file with no other in the way.
    const { routes, ...addresses } = await unlessAborted(startWorker(), stop);
    await unlessAborted(Promise.all(Array.from({ length: config.workers - 1 }, startWorker)), stop);
    return { ...addresses, routes: () => routes, reload, lastReload: history.last, close };
  } catch (error) {
    await close();
    // A signal to the whole process group may be what ended a worker.
    stop?.throwIfAborted();
    throw error;
  }
}
