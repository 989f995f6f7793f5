import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { scratchFolder } from "../../support/sidecar.js";
import { until } from "./schedule.js";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

export type Serve = ReturnType<typeof privateBuild>;
export type Served = Awaited<ReturnType<Serve>>;

/** Starts `tensorferry serve` from a copy of the build, so that a rebuild cannot change a run under way. */
export function privateBuild() {
  const folder = scratchFolder();
  for (const part of ["dist", "protos", "package.json"])
    cpSync(join(ROOT, part), join(folder, part), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  const running = new Set<() => Promise<unknown>>();
  onTestFinished(async () => void (await Promise.all([...running].map((kill) => kill()))));

  return async (...args: string[]) => {
    const child = spawn(process.execPath, [
      join(folder, "dist/cli/main.js"),
      "serve",
      "--device",
      "cpu",
      ...args,
    ]);
    const ended = once(child, "exit").finally(() => running.delete(kill));
    const kill = () => {
      child.kill("SIGKILL");
      return ended;
    };
    running.add(kill);
    let banner = "";
    const log: string[] = [];
    child.stdout.on("data", (chunk) => (banner += chunk));
    createInterface(child.stderr).on("line", (line) => log.push(line));
    await until("serve is ready", () => {
      if (!running.has(kill)) throw new Error(`serve ended: ${log.join("\n")}`);
      return /^ {2}curl /m.test(banner);
    });
    const addresses = (protocol: string) =>
      [...banner.matchAll(new RegExp(`^ +${protocol} +(?:https?://)?(\\S+)`, "gm"))].map((match) => match[1]);
    async function logs(message: string, cause: () => void) {
      const start = log.length;
      cause();
      await until(`the log says "${message}"`, () => log.slice(start).some((line) => line.includes(message)));
    }
    return {
      child,
      ended,
      kill,
      log,
      logs,
      grpcAddresses: addresses("gRPC"),
      restAddresses: addresses("REST"),
    };
  };
}
