import { destination, pino } from "pino";
import type { Log } from "../ir/log.js";

/** JSON lines on standard error, which leaves standard output to what a command prints. */
export function createLog(level: string): Log {
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    destination({ fd: 2, sync: true }),
  );
}
