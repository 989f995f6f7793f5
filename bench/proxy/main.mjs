// What a call through the sidecar costs. bench/README.md has the method.
import { constants } from "node:os";
import { Command, InvalidArgumentError, Option } from "commander";
import { bind } from "./parts/bind.mjs";
import { casesIfNoneChosen } from "./parts/cases.mjs";
import { codec } from "./parts/codec.mjs";
import { grpcWorkloads, large, pairs } from "./parts/grpc.mjs";
import { json, jsonWorkloads } from "./parts/json.mjs";
import { idle, memory } from "./parts/memory.mjs";
import { servers } from "./parts/servers.mjs";
import { tail } from "./parts/tail.mjs";
import { targets } from "./parts/targets.mjs";
import { changesTable } from "./report/changes.mjs";
import { summaryOfParts, writePage } from "./report/page.mjs";
import { MACHINE } from "./report/tables.mjs";
import { stopAll } from "./sides/children.mjs";
import { GRPC } from "./wire/protocols.mjs";
import { WORKLOADS } from "./workloads.mjs";

/** Those that are `staged` share their processes, and come first, from the smallest calls to the largest. */
const PARTS = {
  targets: { run: targets, rounds: 9 },
  pairs: { run: pairs, rounds: 5, staged: true },
  "grpc-workloads": { run: grpcWorkloads, rounds: 5, staged: true },
  "json-workloads": { run: jsonWorkloads, rounds: 5, staged: true },
  json: { run: json, rounds: 5, staged: true },
  tail: { run: tail, rounds: 3, staged: true },
  large: { run: large, rounds: 5, staged: true },
  codec: { run: codec, rounds: 9 },
  servers: { run: servers, rounds: 5 },
  memory: { run: memory, rounds: 3 },
  idle: { run: idle, rounds: 3 },
  bind: { run: bind, rounds: 5 },
};

function namesIn(known, separator, count) {
  return (text) => {
    const names = text.split(separator);
    if (names.every((name) => Object.hasOwn(known, name)) && (count ?? names.length) === names.length)
      return names;
    throw new InvalidArgumentError(
      `Join ${count ?? "any"} of these with "${separator}": ${Object.keys(known).join(" ")}`,
    );
  };
}

function count(text) {
  if (/^[1-9]\d?$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1 to 99.");
}

/** The others belong to the `memory` part and to the scale benchmark, which have no choice of workloads. */
const CHOICES = Object.fromEntries(
  Object.entries(WORKLOADS).filter(([, { title, replyShape }]) => title && !replyShape),
);

const program = new Command("npm run bench --")
  .addOption(new Option("--quick", "only the main targets").implies({ only: ["targets"] }))
  .option("--only <names>", `the parts to run: ${Object.keys(PARTS).join(", ")}`, namesIn(PARTS, ","))
  .option(
    "--pair <listener:upstream>",
    `one gRPC pair, of ${Object.keys(GRPC).join(", ")}`,
    namesIn(GRPC, ":", 2),
  )
  .addOption(new Option("--all-pairs", "all 25 gRPC pairs").conflicts("pair"))
  .option(
    "--workload <names>",
    `only these of a part's workloads: ${Object.keys(CHOICES).join(", ")}`,
    namesIn(CHOICES, ","),
  )
  .option("--concurrency <n>", "only this one of a part's concurrencies", count)
  .option("--rounds <n>", "the rounds of every part", count)
  .option("--profile <dir>", "run the sidecar with --cpu-prof, and print where its time goes")
  .addOption(
    new Option(
      "--write",
      "save the results in figures.json, and rewrite docs/reference/performance.md",
    ).conflicts(["pair", "workload", "concurrency", "profile"]),
  )
  .parse();
const options = program.opts();

let isInterrupted = false;
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
  process.on(signal, () => {
    isInterrupted = true;
    stopAll().finally(() => process.exit(128 + constants.signals[signal]));
  });

const command = ["npm run bench", ...(process.argv.length > 2 ? ["--", ...process.argv.slice(2)] : [])].join(
  " ",
);
const setting = `\`${command}\` on ${MACHINE}`;

async function runPart(name) {
  const { run, staged, rounds: usualRounds } = PARTS[name];
  if (!staged) await stopAll();
  const [rounds, startMs] = [options.rounds ?? usualRounds, performance.now()];
  const { blocks, targets = [], changes = [], points = [] } = await run({ ...options, rounds });
  // The next part starts with small calls, on which a heap that large ones have grown would weigh.
  if (!staged) await stopAll();
  const text = [...blocks, ...(changes.length > 0 ? [changesTable(changes)] : [])].join("\n\n");
  console.log(
    `## ${name}: ${rounds} rounds in ${Math.round((performance.now() - startMs) / 1000)} s\n\n${text}\n`,
  );
  return { rounds, setting, targets, changes, points, tables: text.split("\n") };
}

async function runParts() {
  const parts = [];
  try {
    for (const name of options.only ?? Object.keys(PARTS)) {
      parts.push(await runPart(name));
      if (options.write) writePage(Object.keys(PARTS), name, parts.at(-1));
    }
  } finally {
    await stopAll();
  }
  const cases = casesIfNoneChosen();
  if (cases.length > 0)
    program.error(`error: no case has that workload and concurrency. The cases are: ${cases.join(", ")}`);
  console.log(`## Targets\n\n${summaryOfParts(parts, { showsWhere: true })}`);
}

// The client's connections would keep the process alive.
await runParts().then(
  () => process.exit(),
  (error) => {
    if (isInterrupted) return;
    console.error(error);
    process.exit(1);
  },
);
