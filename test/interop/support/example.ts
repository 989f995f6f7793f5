import { join } from "node:path";
import { onTestFinished } from "vitest";
import { serveCli } from "../../support/cli.js";
import { INTEROP } from "./environments.js";

export const EXAMPLES = join(INTEROP, "..", "..", "examples");

/** Serves `examples/<name>/tensorferry.yaml` on free ports until the test ends. `env` fills in its addresses and paths. */
export async function serveExample(name: string, env: Record<string, string>) {
  const sidecar = await serveCli(["--config", join(EXAMPLES, name, "tensorferry.yaml")], env);
  onTestFinished(() => sidecar.stop());
  return sidecar;
}
