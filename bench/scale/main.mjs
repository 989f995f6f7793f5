// Time and memory at a usual size and at ten times that. bench/README.md has the method.
import { readFileSync, writeFileSync } from "node:fs";
import { Command } from "commander";
import { MACHINE, number, table } from "../proxy/report/tables.mjs";
import { stopAll } from "../proxy/sides/children.mjs";
import { batch } from "./batch.mjs";
import { models } from "./models.mjs";
import { recordings } from "./recordings.mjs";
import { reload } from "./reload.mjs";
import { report } from "./report.mjs";
import { besideNumbers, besideStrings } from "./stall.mjs";
import { mebibytes } from "./support.mjs";

const PAGE = new URL("../../docs/reference/performance.md", import.meta.url);
const BLOCK = /(<!-- bench:scale -->\n).*?(<!-- \/bench -->)/s;

/**
 * A row has a `title`, its usual `size`, and `measure(size)`, which gives `cpuMs` and `peakMb`. Its `target` is a limit on
 * the `figure` of the larger size.
 */
const ROWS = { report, recordings, models, reload, batch, besideNumbers, besideStrings };

const program = new Command("npm run bench:scale --")
  .argument("[rows...]", `only these of ${Object.keys(ROWS).join(", ")}`)
  .option("--write", "rewrite the table in docs/reference/performance.md")
  .parse();
const names = program.args.length > 0 ? program.args : Object.keys(ROWS);
const unknown = names.find((name) => !Object.hasOwn(ROWS, name));
if (unknown)
  program.error(`error: no row is named "${unknown}". The rows are: ${Object.keys(ROWS).join(", ")}`);
if (program.opts().write && program.args.length > 0) program.error("--write needs every row");

const costOf = ({ cpuMs, peakMb }) => `${number(cpuMs / 1000)} s, ${number(mebibytes(peakMb))} MiB`;

async function lineOf({ title, size, measure, target }) {
  const results = [];
  for (const count of [size, 10 * size]) results.push(await measure(count).finally(stopAll));
  const { figure } = results[1];
  const result = `${number(figure)}: ${figure <= target.atMost ? "met" : "**MISSED**"}`;
  return [title(size.toLocaleString("en")), ...results.map(costOf), `${target.of} ≤${target.atMost}`, result];
}

const lines = [];
for (const name of names) {
  lines.push(await lineOf(ROWS[name]));
  console.error(lines.at(-1).join(" | "));
}
const head = ["Usual size", "CPU, memory", "At ten times", "Target there", "Result"];
const command = ["npm run bench:scale", ...(program.args.length > 0 ? ["--", ...names] : [])].join(" ");
const text = `${table(head, lines)}\n\nFrom \`${command}\` on ${MACHINE}.\n`;
console.log(text);
if (program.opts().write)
  writeFileSync(
    PAGE,
    readFileSync(PAGE, "utf8").replace(BLOCK, (_, start, end) => start + text + end),
  );
// The client's connections would keep the process alive.
process.exit();
