// What `serve` gains by replacing AsyncResource.prototype.bind. A patched built-in has to earn its place.
import { ratioOf } from "../load/statistics.mjs";
import { figuresTable } from "../report/tables.mjs";
import { judge } from "../report/targets.mjs";
import { pathOf, startSidecar, startUpstream } from "../sides/start.mjs";
import { casesOf, raceCases } from "./cases.mjs";

const SIZES = { small: "four floats", image: "602 KB" };
const titleOf = (workload) =>
  `CPU for ${SIZES[workload]} with \`AsyncResource\`'s \`bind\` replaced, against Node's`;
const TARGET = { atMost: 0.9 };
const UNPATCHED = "Node's own bind";

function targetsOf(results) {
  return Object.keys(SIZES).map((workload) => {
    const cases = results
      .filter((result) => result.workload === workload && result.baseline)
      .map(({ rounds, baseline }) => ({ ratio: ratioOf(rounds, baseline.rounds, "cpuMs") }));
    return judge(titleOf(workload), TARGET, cases);
  });
}

export async function bind(options) {
  if (Number.parseInt(process.versions.node, 10) >= 24)
    return { blocks: ["From Node 24 on, `serve` replaces nothing."], targets: targetsOf([]) };
  const upstream = await startUpstream();
  const start = (...nodeFlags) => startSidecar(upstream, "kserve", { profile: options.profile, nodeFlags });
  const contenders = [
    { title: UNPATCHED, side: await start("--import", pathOf("keep-bind.mjs")), protocol: "tfs" },
    { title: "Tensorferry", side: await start(), protocol: "tfs", against: UNPATCHED },
  ];
  const results = await raceCases(
    () => contenders,
    [
      ...casesOf("small", { concurrencies: [16], turns: 6 }),
      ...casesOf("image", { concurrencies: [1], turns: 6 }),
    ],
    { ...options, warmUpCalls: 20_000 },
  );
  return {
    blocks: [figuresTable(results, "cpuMs", "CPU against Node's own bind")],
    targets: targetsOf(results),
  };
}
