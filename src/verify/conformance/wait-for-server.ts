import { setTimeout as pause } from "node:timers/promises";
import { type Endpoint, isReady } from "../../ir/backend.js";
import { FerryError, quote } from "../../ir/error.js";
import { ask, isNotFound } from "./ask.js";

const POLL_MS = 250;
const REACH_TIMEOUT_MS = 10_000;

/**
 * Waits until one of `models` is ready and none is loading: some servers listen first. When the time is up, a server
 * that answers is taken as it is, and the result says what it still lacks. One that does not answer is an error.
 */
export async function waitForServer(
  endpoint: Endpoint,
  models: ReadonlySet<string>,
  waitMs: number,
): Promise<string | undefined> {
  const endMs = Date.now() + waitMs;
  for (;;) {
    const listed = await ask((context) => endpoint.list(context), REACH_TIMEOUT_MS);
    const isDown = listed instanceof FerryError;
    const lacking = isDown || waitMs === 0 ? undefined : await stillLacking(endpoint, models);
    if (!isDown && !lacking) return undefined;
    if (Date.now() >= endMs) {
      if (isDown) throw listed;
      return lacking;
    }
    await pause(POLL_MS);
  }
}

async function stillLacking(endpoint: Endpoint, models: ReadonlySet<string>): Promise<string | undefined> {
  let isAnyReady = models.size === 0;
  for (const model of models) {
    const status = await ask((context) => endpoint.status({ model }, context), REACH_TIMEOUT_MS);
    if (isNotFound(status)) continue;
    if (status instanceof FerryError || !isReady(status)) return `model ${quote(model)} is not ready`;
    isAnyReady = true;
  }
  return isAnyReady ? undefined : "the server has none of the models";
}
