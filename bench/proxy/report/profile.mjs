// Where a sidecar's time went during its measured turns, from a profile that --cpu-prof wrote.
import { readFileSync } from "node:fs";
import { sum } from "../load/usage.mjs";
import { table } from "./tables.mjs";

const TOP_FUNCTIONS = 6;

function groupOf({ functionName, url }) {
  if (functionName === "(garbage collector)") return "GC";
  if (url.includes("/@grpc/")) return "grpc-js";
  if (/\/@?protobufjs\//.test(url) || /\$(en|de)code$/.test(functionName)) return "protobufjs";
  if (url.includes("/node_modules/")) return "Other libraries";
  return url.includes("/dist/") || url.startsWith("wasm:") ? "Ours" : "Node";
}

/** Self time by group and function. V8's clock is the one that the turns were timed on. */
function selfTimes({ nodes, samples, timeDeltas, startTime }, turns) {
  const frames = new Map(nodes.map(({ id, callFrame }) => [id, callFrame]));
  const groups = new Map();
  let atUs = startTime;
  for (const [index, id] of samples.entries()) {
    atUs += timeDeltas[index];
    const frame = frames.get(id);
    if (
      frame.functionName === "(idle)" ||
      !turns.some(({ startUs, endUs }) => startUs <= atUs && atUs < endUs)
    )
      continue;
    const name =
      `${frame.functionName || "(anonymous)"} ${frame.url && `${frame.url.split("/").at(-1)}:${frame.lineNumber + 1}`}`.trim();
    const functions = groups.get(groupOf(frame)) ?? new Map();
    groups.set(groupOf(frame), functions.set(name, (functions.get(name) ?? 0) + timeDeltas[index]));
  }
  return groups;
}

const percent = (part, whole) => `${((100 * part) / whole).toFixed(1)}%`;

function describeTurns(profile, turns) {
  const groups = [...selfTimes(profile, turns)].map(([group, functions]) => ({
    group,
    totalUs: sum([...functions.values()]),
    top: [...functions].sort((a, b) => b[1] - a[1]).slice(0, TOP_FUNCTIONS),
  }));
  const busyUs = sum(groups.map(({ totalUs }) => totalUs));
  const rows = groups
    .sort((a, b) => b.totalUs - a.totalUs)
    .map(({ group, totalUs, top }) => [
      group,
      percent(totalUs, busyUs),
      top.map(([name, selfUs]) => `\`${name}\` ${percent(selfUs, busyUs)}`).join(", "),
    ]);
  const [userMs, kernelMs, mainMs, totalMs] = ["userMs", "kernelMs", "mainMs", "totalMs"].map((key) =>
    sum(turns.map(({ cpu }) => cpu[key])),
  );
  return `CPU: ${percent(userMs, userMs + kernelMs)} user, ${percent(kernelMs, userMs + kernelMs)} kernel; ${percent(mainMs, totalMs)} on the main thread.

${table(["Main thread", "Self time", "Top functions"], rows)}`;
}

export function describeProfile(path, turns) {
  const profile = JSON.parse(readFileSync(path, "utf8"));
  return [...new Set(turns.map(({ label }) => label))]
    .map((label) => {
      const labelled = turns.filter((turn) => turn.label === label);
      return `### Profile of ${label}: ${path}\n\n${describeTurns(profile, labelled)}\n`;
    })
    .join("\n");
}
