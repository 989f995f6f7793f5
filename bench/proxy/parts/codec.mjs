import { json } from "node:stream/consumers";
import { bounded } from "../load/loops.mjs";
import { ratioOf, summaryOf } from "../load/statistics.mjs";
import { spread, table } from "../report/tables.mjs";
import { judge } from "../report/targets.mjs";
import { startChild } from "../sides/children.mjs";
import { pathOf } from "../sides/start.mjs";

/** In a process of its own, so that the heap which other parts leave does not slow the built-ins. */
export async function codec({ rounds }) {
  const { child } = startChild(process.execPath, [pathOf("codec-race.mjs"), rounds]);
  const results = (await bounded(json(child.stdout), "the codec")).map((result) => ({
    ...result,
    ratio: ratioOf(result.plain, result.ours, "timeMs"),
    where: result.title.replace(/^\w+, /, ""),
  }));
  const rows = results.map(({ title, plain, ours, ratio }) => [
    title,
    ...[summaryOf(plain, "timeMs"), summaryOf(ours, "timeMs"), ratio].map(spread),
  ]);
  const targetOf = (verb, against) =>
    judge(
      `Speed of a JSON tensor ${verb} alone, against ${against}`,
      { atLeast: 4 },
      results.filter(({ title }) => title.toLowerCase().startsWith(verb)),
    );
  return {
    blocks: [table(["The image", "Built-in, ms", "Tensorferry, ms", "Times as fast"], rows)],
    targets: [
      targetOf("read", "`JSON.parse` and filling a typed array"),
      targetOf("write", "`JSON.stringify(Array.from(…))`"),
    ],
  };
}
