// Every unary gRPC listener to every unary gRPC upstream, against the bare relay.
import { ratioOf, summarize, summaryOf } from "../load/statistics.mjs";
import { caseOf, number, spread, table } from "../report/tables.mjs";
import { judge } from "../report/targets.mjs";
import { startPairs, startRelay, startUpstream } from "../sides/start.mjs";
import { GRPC } from "../wire/protocols.mjs";
import { WORKLOADS } from "../workloads.mjs";
import { casesOf, chosen, raceCases } from "./cases.mjs";

const LIMITS = { image: 1.25, small: 1.35 };
const CASES = [
  ...casesOf("small", { durationMs: 70, turns: 8 }),
  ...casesOf("image", { durationMs: 150, turns: 4 }),
];
const NAMES = Object.keys(GRPC);
const ALL_PAIRS = NAMES.flatMap((to) => NAMES.map((from) => [from, to]));

const distinct = (list, key) => [...new Set(list.map((item) => item[key]))];

/** A row for each upstream, whose pairs take their turns between the two relays. */
function caseTable(load, results) {
  const listeners = distinct(
    results.filter(({ role }) => role === "pair"),
    "protocol",
  );
  const rows = distinct(results, "to").map((to) => {
    const [relay, ...others] = results.filter((result) => result.to === to);
    return [
      `To ${GRPC[to].title}`,
      spread(summaryOf(relay.rounds, "cpuMs")),
      ...others.map(({ ratio }) => spread(ratio)),
    ];
  });
  return table(
    [caseOf(load), "Relay, ms", ...listeners.map((name) => `From ${GRPC[name].title}`), "Second relay"],
    rows,
  );
}

function targetOf({ workload, concurrency }, results) {
  const withRole = (role) => results.filter((result) => result.role === role);
  const medians = (role) => summarize(withRole(role).map(({ ratio }) => ratio.median));
  return judge(
    `CPU per call, gRPC to gRPC, against the bare relay: ${WORKLOADS[workload].title}, c=${concurrency}`,
    { atMost: LIMITS[workload] },
    withRole("pair").map(({ ratio, title }) => ({ ratio, where: title })),
    `; median pair ${number(medians("pair").median)}; second relay ${number(medians("noise").low)}–${number(medians("noise").high)}`,
  );
}

export async function pairs(options) {
  const upstream = await startUpstream();
  const [relay, second] = [await startRelay(upstream), await startRelay(upstream)];
  const sidecars = await startPairs(upstream, options.pair ? [options.pair] : ALL_PAIRS, options.profile);
  const contenders = distinct(sidecars, "to").flatMap((to) => {
    const against = `Relay of ${to}`;
    return [
      { title: against, side: relay, protocol: to, to },
      ...sidecars.filter((pair) => pair.to === to).map((pair) => ({ ...pair, role: "pair", against })),
      { title: `Second relay of ${to}`, side: second, protocol: to, to, role: "noise", against },
    ];
  });
  const results = (await raceCases(contenders, CASES, options)).map((result) => ({
    ...result,
    ratio: result.baseline && ratioOf(result.rounds, result.baseline.rounds, "cpuMs"),
  }));
  const byCase = chosen(CASES, options).map((load) => [
    load,
    results.filter((each) => caseOf(each) === caseOf(load)),
  ]);
  return {
    blocks: byCase.map((each) => caseTable(...each)),
    targets: byCase.map((each) => targetOf(...each)),
  };
}
