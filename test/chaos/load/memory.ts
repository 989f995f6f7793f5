import { readFileSync } from "node:fs";

/** Empty once the process has gone. */
function readProc(path: string) {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return "";
    throw error;
  }
}

function residentMiB(pid: number | string) {
  return Number(/VmRSS:\s+(\d+)/.exec(readProc(`${pid}/status`))?.[1] ?? 0) / 1024;
}

function medianOfEachFifth(samples: number[]) {
  return [0, 1, 2, 3, 4].map((i) => {
    const fifth = samples.slice((i * samples.length) / 5, ((i + 1) * samples.length) / 5);
    return fifth.sort((a, b) => a - b)[fifth.length >> 1];
  });
}

/** Samples each second the resident memory of a process, and of its children together. */
export function watchMemory(pid: number) {
  const [own, children] = [[], []] as number[][];
  const timer = setInterval(() => {
    const pids = readProc(`${pid}/task/${pid}/children`).match(/\d+/g) ?? [];
    own.push(residentMiB(pid));
    children.push(pids.reduce((sum, child) => sum + residentMiB(child), 0));
  }, 1000);
  return {
    stop() {
      clearInterval(timer);
      return { sidecar: medianOfEachFifth(own), "model processes": medianOfEachFifth(children) };
    },
  };
}
