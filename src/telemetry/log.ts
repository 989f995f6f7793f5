import { destination, pino } from "pino";
import type { Log } from "../ir/log.js";

/** JSON lines on standard error, which leaves standard output to what a command prints. */
export function createLog(level: string, alsoToFile?: string): Log {
  const streams = [2, ...(alsoToFile === undefined ? [] : [alsoToFile])].map((dest) =>
    destination({ dest, sync: true, mkdir: true }),
  );
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    {
      write(line): void {
        for (const stream of streams) stream.write(line);
      },
    },
  );
}
