import type { Backend, CallContext, VersionStatus } from "../../ir/backend.js";
import { FerryError } from "../../ir/error.js";
import type { ModelIndex } from "./wire.js";

const STATE: Readonly<Record<VersionStatus["state"], string>> = {
  loading: "LOADING",
  available: "READY",
  unloading: "UNLOADING",
  stopped: "UNAVAILABLE",
};

/** One entry for each version of each model that the backend lists. */
export async function repositoryIndex(
  backend: Backend,
  onlyReady: boolean,
  context: CallContext,
): Promise<ModelIndex[]> {
  async function entriesOf(name: string): Promise<ModelIndex[]> {
    try {
      const { versions } = await backend.status({ model: name }, context);
      return versions.map(({ version, state, error = "" }) => ({
        name,
        version,
        state: STATE[state],
        reason: error,
      }));
    } catch (error) {
      if (!(error instanceof FerryError)) throw error;
      return [{ name, version: "", state: STATE.stopped, reason: error.message }];
    }
  }
  const names = await backend.list(context);
  const entries = (await Promise.all(names.map(entriesOf))).flat();
  return entries.filter(({ state }) => !onlyReady || state === STATE.available);
}
