import { setFlagsFromString } from "node:v8";

/**
 * By its own guess V8 lets the heap grow to up to four times what is live before it collects, so resident memory
 * wanders by a hundred megabytes under a steady load. A fixed factor of two keeps it level.
 */
export function keepHeapSteady(): void {
  if (!process.execArgv.some((flag) => /^--heap.growing.percent/.test(flag)))
    setFlagsFromString("--heap-growing-percent=100");
}
