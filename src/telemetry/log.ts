import { isatty } from "node:tty";
import { destination, pino } from "pino";
import type { Config } from "../config/schema.js";
import type { Log } from "../ir/log.js";
import { escapeControls, plainLine } from "./plain-line.js";

/** Lines on standard error, which leaves standard output to what a command prints. */
export function createLog({
  logLevel: level,
  logFormat,
  logPath,
}: Pick<Config, "logLevel" | "logFormat" | "logPath">): Log {
  const streams = [2, ...(logPath === undefined ? [] : [logPath])].map((dest) => ({
    stream: destination({ dest, sync: true, mkdir: true }),
    plain: logFormat === "auto" ? dest === 2 && isatty(dest) : logFormat === "plain",
  }));
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    {
      write(line): void {
        for (const { stream, plain } of streams)
          stream.write(`${escapeControls(plain ? plainLine(line) : line.trimEnd())}\n`);
      },
    },
  );
}
