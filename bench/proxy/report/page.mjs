// Rewrites the marked blocks of docs/performance.md, and its plot.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { plot } from "./plot.mjs";
import { targetsTable } from "./targets.mjs";

const PAGE = new URL("../../../docs/performance.md", import.meta.url);
const PLOT = new URL("../../../docs/images/cost.svg", import.meta.url);
/** Each part's last targets and points, so that one part can be run again without the others. */
const FIGURES = new URL("../figures.json", import.meta.url);

function replaceBlock(page, name, text) {
  const block = new RegExp(`(<!-- bench:${name} -->\n)[^]*?(<!-- /bench -->)`);
  if (!block.test(page)) throw new Error(`docs/performance.md has no block marked bench:${name}`);
  return page.replace(block, (_, start, end) => `${start}${text}\n${end}`);
}

export function writePage(partNames, name, { text, rounds, ...figures }) {
  const saved = { ...(existsSync(FIGURES) && JSON.parse(readFileSync(FIGURES, "utf8"))), [name]: figures };
  const parts = partNames.flatMap((part) => saved[part] ?? []);
  const settings = [...new Set(parts.map(({ setting }) => setting))].join("; ");
  const summary = `${targetsTable(parts.flatMap(({ targets }) => targets))}\n\nFrom ${settings}.`;
  const page = replaceBlock(
    readFileSync(PAGE, "utf8"),
    name,
    `${text}\n\nRounds: ${rounds}, from ${figures.setting}.`,
  );
  writeFileSync(PAGE, replaceBlock(page, "targets", summary));
  writeFileSync(PLOT, plot(parts.flatMap(({ points }) => points)));
  writeFileSync(FIGURES, `${JSON.stringify(saved, null, 2)}\n`);
}
