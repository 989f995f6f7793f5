import { configFromFlags, type ServeFlags } from "../config/flags.js";
import type { Config } from "../config/schema.js";
import { startSidecar } from "../sidecar.js";
import { banner } from "./banner.js";

export async function serve(flags: ServeFlags): Promise<void> {
  const readConfig = (): Config => configFromFlags(flags);
  const sidecar = await startSidecar(readConfig(), { readConfig });
  // A terminal and npm may each send the signal, so a second one is no reason to cut the drain short.
  const stopped = new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve));
  console.log(banner(sidecar));
  await stopped;
  await sidecar.close();
}
