import { spread, table } from "./tables.mjs";

/** A target is judged by the worst of its cases, each { ratio, where }. With no case it was not run. */
export function judge(title, { atMost, atLeast }, cases, remark = "") {
  const target = atMost ? `at most ${atMost}` : `at least ${atLeast}`;
  if (cases.length === 0) return { title, target, measured: "", result: "not run" };
  const { ratio, where } = cases.toSorted((a, b) => a.ratio.median - b.ratio.median).at(atMost ? -1 : 0);
  const isMet = atMost ? ratio.median <= atMost : ratio.median >= atLeast;
  const measured = `${spread(ratio)}${where ? `, ${where}` : ""}${remark}`;
  return { title, target, measured, result: isMet ? "met" : "**MISSED**" };
}

export function targetsTable(targets) {
  return table(
    ["Ratio", "Target", "Worst case measured", "Result"],
    targets.map(({ title, target, measured, result }) => [title, target, measured, result]),
  );
}
