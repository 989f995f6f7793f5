// The cases of a part: a workload at a concurrency, and the length of its turns.
import { race, warmUp } from "../load/rounds.mjs";

const TURN_MS = 150;
/** These are the first to reach the loops over many values, so their uncounted turn leaves time for the JIT. */
const WARM_UP_MS = { thumbnail: 500, tokens: 500, strings: 500 };

/** A workload at each concurrency. A turn lasts `durationMs`, and at least `callsEach` calls for each caller. A round has `turns` of them. */
export function casesOf(
  workload,
  { concurrencies = [1, 16], callsEach = 2, durationMs = TURN_MS, turns } = {},
) {
  return concurrencies.map((concurrency) => ({
    workload,
    concurrency,
    minCalls: callsEach * concurrency,
    durationMs,
    turns,
    warmUpMs: WARM_UP_MS[workload],
  }));
}

const offered = new Set();
let chosenCount = 0;

/** The cases that the flags leave. */
function chosen(cases, options) {
  const left = cases.filter(
    ({ workload, concurrency }) =>
      (options.workload?.includes(workload) ?? true) && (options.concurrency ?? concurrency) === concurrency,
  );
  for (const { workload, concurrency } of cases) offered.add(`${workload} at ${concurrency}`);
  chosenCount += left.length;
  return left;
}

/** Every case of the parts that have run, if the flags left none of them. */
export const casesIfNoneChosen = () => (chosenCount === 0 ? [...offered] : []);

/** Each result that is measured `against` a title gets that `baseline`. */
export const withBaselines = (results) =>
  results.map((each) => ({ ...each, baseline: results.find(({ title }) => title === each.against) }));

/** Races the contenders, warmed up, on each case that the flags leave. With no case, none is started. */
export async function raceCases(startContenders, cases, options) {
  const all = [];
  for (const load of chosen(cases, options)) {
    const contenders = await startContenders();
    await warmUp(contenders, options.warmUpCalls);
    all.push(...withBaselines(await race(contenders, { ...load, rounds: options.rounds })));
  }
  return all;
}
