import { fork } from "node:child_process";
import { FerryError } from "../ir/error.js";
import type { Answer, LoadedSession, Run, RuntimeTensor, SessionSettings } from "./messages.js";

/** By way of the package's root, so that the sources find the built file too. */
const ENTRY = new URL("../../dist/fallback/child.js", import.meta.url);
const STDERR_TAIL_LENGTH = 2000;

export interface Exit {
  /** A signal's name, an exit code, or why the process did not start. */
  readonly reason: string;
  readonly stderr: string;
}

/** One life of a model's process. It takes one request at a time, `load` first. */
export interface ModelProcess {
  readonly pid: number | undefined;
  readonly exited: Promise<Exit>;
  load(settings: SessionSettings): Promise<LoadedSession>;
  run(run: Run): Promise<RuntimeTensor[]>;
  kill(): Promise<void>;
}

export function startModelProcess(): ModelProcess {
  const child = fork(ENTRY, {
    // The binding keys plain objects by tensor name; the flag makes `__proto__` a name like any other.
    execArgv: ["--disable-proto=delete"],
    // onnxruntime reports usage to Microsoft unless it is told not to.
    env: { ...process.env, ORT_DISABLE_TELEMETRY: "1" },
    serialization: "advanced",
    stdio: ["ignore", "ignore", "pipe", "ipc"],
  });
  let stderr = "";
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-STDERR_TAIL_LENGTH);
  });
  let exit: Exit | undefined;
  const exited = new Promise<string>((resolve) => {
    child.on("close", (code, signal) => resolve(signal ?? `exit code ${code}`));
    child.on("error", (error: NodeJS.ErrnoException) => resolve(`${error.code}`));
  }).then((reason) => (exit = { reason, stderr }));

  let settle: ((answer: Answer<unknown> | Exit) => void) | undefined;
  child.on("message", (answer: Answer<unknown>) => settle?.(answer));
  void exited.then((ended) => settle?.(ended));

  async function ask<T>(message: SessionSettings | Run): Promise<T> {
    const answer =
      exit ??
      (await new Promise<Answer<unknown> | Exit>((resolve) => {
        settle = resolve;
        // A send fails only when the process has gone, which `exited` reports.
        if (child.connected) child.send(message, () => {});
      }));
    settle = undefined;
    if ("result" in answer) return answer.result as T;
    if ("error" in answer)
      throw new FerryError(answer.error.code, answer.error.message, { fault: answer.error.fault });
    throw new FerryError("UNAVAILABLE", `the model's process ended (${answer.reason})`, {
      fault: "sidecar",
      sent: true,
      cause: answer.stderr || undefined,
    });
  }

  return {
    pid: child.pid,
    exited,
    load: ask<LoadedSession>,
    run: ask<RuntimeTensor[]>,
    async kill(): Promise<void> {
      // It holds nothing to save, and hears no other signal.
      child.kill("SIGKILL");
      await exited;
    },
  };
}
