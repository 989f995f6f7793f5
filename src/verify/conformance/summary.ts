import type { Finding, Result } from "./result.js";

const TITLES: Readonly<Record<Finding, string>> = {
  exact: "exact",
  altered: "altered",
  refused: "refused",
  wrong: "wrong",
  notSent: "not sent",
  notRun: "not run",
};

function labelOf({ name, differences }: Result): string {
  const form = differences.find(({ kind }) => kind === "shape" || kind === "dtype");
  return name.slice(name.indexOf(".") + 1) + (form ? ` (${form.kind})` : "");
}

/** A head and a row for each group of cases, which is a name up to its first dot. Empty columns are left out. */
export function summaryRows(results: readonly Result[]): string[][] {
  const groupOf = ({ name }: Result): string => (name.includes(".") ? name.slice(0, name.indexOf(".")) : "");
  const findings = (Object.keys(TITLES) as Finding[]).filter((each) =>
    results.some(({ finding }) => finding === each),
  );
  const groups = [...new Set(results.map(groupOf))].sort(new Intl.Collator("en", { numeric: true }).compare);
  const rows = groups.map((group) => {
    const members = results.filter((result) => groupOf(result) === group);
    const cells = findings.map((each) => {
      const names = members.filter(({ finding }) => finding === each).map(labelOf);
      if (names.length === members.length) return "all";
      return each === "exact" && names.length > 0 ? `${names.length} of ${members.length}` : names.join(", ");
    });
    return [group || "cases", ...cells];
  });
  return [["", ...findings.map((finding) => TITLES[finding])], ...rows];
}
