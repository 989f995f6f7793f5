import type { ServeFlags } from "../config/flags.js";
import type { OvmsFlags } from "../config/ovms/flag-names.js";
import { configWithOvmsFlags } from "../config/ovms/flags.js";
import { followFile, textOf } from "../config/ovms/follow-file.js";
import type { Config } from "../config/schema.js";
import type { Log } from "../ir/log.js";
import { type Sidecar, startSidecar } from "../sidecar.js";
import { createLog } from "../telemetry/log.js";

/** Starts the sidecar that `serve`'s flags describe, and follows OVMS's config.json if they name one. */
export async function startFromFlags(flags: ServeFlags & OvmsFlags): Promise<Sidecar> {
  const warned = new Set<string>();
  let log: Log | undefined;

  function readConfig(): Config {
    const { config, ignored } = configWithOvmsFlags(flags);
    const settings = ignored.filter((setting) => !warned.has(setting));
    for (const setting of settings) warned.add(setting);
    if (settings.length > 0) {
      log ??= createLog(config.logLevel, config.logPath);
      log.warn({ settings }, "these OVMS settings have no meaning here, and are ignored");
    }
    return config;
  }

  const path = flags.config_path;
  if (typeof path !== "string") return startSidecar(readConfig(), { readConfig });
  // Taken first, so that an edit made while the models load is not missed.
  const text = textOf(path);
  const config = readConfig();
  const sidecar = await startSidecar(config, { readConfig });
  const stopFollowing = followFile(path, text, config.pollMs, sidecar.reload);
  return {
    ...sidecar,
    close(): Promise<void> {
      stopFollowing();
      return sidecar.close();
    },
  };
}
