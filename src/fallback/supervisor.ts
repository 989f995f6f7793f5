import { FerryError } from "../ir/error.js";
import type { Log } from "../ir/log.js";
import { createCallQueue } from "./call-queue.js";
import type { LoadedSession, Run, RuntimeTensor, SessionSettings } from "./messages.js";
import { type ModelProcess, startModelProcess } from "./model-process.js";

const RETRY_DELAY_MS = 1000;

export interface Supervisor {
  /** From the latest load that worked. */
  loaded(): LoadedSession;
  state(): "loading" | "available" | "stopped";
  run(run: Run, signal: AbortSignal): Promise<RuntimeTensor[]>;
  close(): Promise<void>;
}

/** Keeps a model's process alive. Only the first load rejects; a later one is tried until it works. */
export async function supervise(model: string, settings: SessionSettings, log: Log): Promise<Supervisor> {
  const enqueue = createCallQueue();
  let state: ReturnType<Supervisor["state"]> = "loading";
  let child: ModelProcess;
  let loaded: LoadedSession;
  let restarting: Promise<void> | undefined;
  let retryTimer: NodeJS.Timeout | undefined;

  async function start(): Promise<void> {
    child = startModelProcess();
    try {
      loaded = await child.load(settings);
    } catch (error) {
      await child.kill();
      throw error;
    }
    if (state === "stopped") return;
    state = "available";
    const { provider, cudaError } = loaded;
    log.info({ model, provider, cudaError, childPid: child.pid }, `model ${model} runs on ${provider}`);
    void child.exited.then((exit) => {
      if (state === "stopped") return;
      log.error({ model, ...exit }, `the process of model ${model} ended; restarting it`);
      restart();
    });
  }

  function restart(): void {
    state = "loading";
    restarting = start().catch((error: Error) => {
      if (state === "stopped") return;
      log.error({ model, reason: error.message }, `model ${model} did not restart; trying again`);
      retryTimer = setTimeout(restart, RETRY_DELAY_MS);
    });
  }

  async function runWhenLoaded(run: Run, signal: AbortSignal): Promise<RuntimeTensor[]> {
    await restarting;
    signal.throwIfAborted();
    if (state === "available") return child.run(run);
    const why = state === "stopped" ? "has stopped" : "did not restart; the sidecar's log has the cause";
    throw new FerryError("UNAVAILABLE", `the model ${why}`, { fault: "sidecar" });
  }

  await start();
  return {
    loaded: () => loaded,
    state: () => state,
    run: (run, signal) => enqueue(signal, () => runWhenLoaded(run, signal)),
    close(): Promise<void> {
      state = "stopped";
      clearTimeout(retryTimer);
      return child.kill();
    },
  };
}
