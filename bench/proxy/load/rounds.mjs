import { callOf } from "./call.mjs";
import { closedLoop } from "./loops.mjs";
import { percentile } from "./statistics.mjs";
import { cpuOf, cpuSince, memoryMb } from "./usage.mjs";

const WARM_UP_CALLS = 5000;
const nowUs = () => Number(process.hrtime.bigint() / 1000n);

/** Gives each contender a turn in every round, in rotating order. Each comes back with its `rounds` of figures. */
export async function interleave(contenders, roundCount, takeTurn) {
  const results = contenders.map((contender) => ({ ...contender, rounds: [] }));
  for (let round = 0; round < roundCount; round++)
    for (const index of results.keys()) {
      const result = results[(index + round) % results.length];
      result.rounds.push(await takeTurn(result));
    }
  return results;
}

/** Gives each process small calls in each protocol that it will be measured on, so that the JIT has done its work. */
export async function warmUp(contenders) {
  async function warm(side) {
    const protocols = new Set(
      contenders.filter((each) => each.side === side).map(({ protocol }) => protocol),
    );
    for (const protocol of protocols)
      await closedLoop(side, callOf(protocol, "small"), {
        concurrency: 16,
        minCalls: WARM_UP_CALLS,
      });
  }
  await Promise.all([...new Set(contenders.map(({ side }) => side))].map(warm));
}

/** Runs `load`, and gives its figures. A profiled side keeps the turn under `label`. */
export async function measureTurn(side, label, load) {
  const [before, startUs] = [cpuOf(side.pids), nowUs()];
  const { latenciesMs, elapsedMs } = await load();
  const cpu = await cpuSince(before, side.pids);
  side.turns?.push({ label, startUs, endUs: nowUs(), cpu });
  return {
    p50Ms: percentile(latenciesMs, 50),
    p99Ms: percentile(latenciesMs, 99),
    perSecond: (latenciesMs.length / elapsedMs) * 1000,
    cpuMs: cpu.totalMs / latenciesMs.length,
    peakMb: memoryMb(side.pids, "VmHWM"),
  };
}

/** Closed-loop rounds of one workload, for contenders of the form { title, side, protocol }. */
export async function race(contenders, { workload, rounds, warmUpMs, ...load }) {
  const run = ({ side, protocol }, durationMs = load.durationMs) =>
    closedLoop(side, callOf(protocol, workload), { ...load, durationMs });
  // A turn that is not counted fills the caches of the client and the upstream, and sizes the heap.
  for (const contender of contenders)
    await measureTurn({ pids: contender.side.pids }, "", () => run(contender, warmUpMs));
  const label = `${workload}, concurrency ${load.concurrency}`;
  const results = await interleave(contenders, rounds, (each) =>
    measureTurn(each.side, label, () => run(each)),
  );
  return results.map((result) => ({ ...result, workload, concurrency: load.concurrency }));
}
