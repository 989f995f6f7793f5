import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { runCli, serveCli } from "../support/cli.js";
import { scratchFolder } from "../support/sidecar.js";
import { sumServer, sumStep } from "../support/sum-server.js";

it("finishes a move within 3,000 calls by default, though it is killed in the shadow and in the rollout", async () => {
  const [old, next, dir] = [await sumServer(), await sumServer(), join(scratchFolder(), "move")];
  let calls = 0;

  async function runUntil(end: RegExp) {
    const move = await serveCli([old, next, "--dir", dir, "--promote"], {}, "migrate");
    onTestFinished(async () => void (await move.stop()));
    for (; !end.test(move.output.stdout); calls++) {
      expect(calls, move.output.stdout).toBeLessThan(3000);
      expect(await sumStep(move, [calls])).toEqual([2 * calls]);
      // Calls that pass between two looks at the evidence would count against the move.
      if (calls % 50 === 0) await new Promise((resolve) => setTimeout(resolve, 200));
    }
    return move;
  }

  // Counts are shown only every few seconds, in which a steady caller could finish the whole shadow.
  const first = await runUntil(/Shadowing NEW/);
  for (const last = calls + 20; calls < last; calls++) await sumStep(first, [calls]);
  await vi.waitFor(() => expect(first.output.stdout).toMatch(/Shadowing NEW: [1-9]/), 20_000);
  await first.stop("SIGKILL");
  const second = await (await runUntil(/sum at 50%/)).stop("SIGKILL");
  expect(/Shadowing NEW: (\d+)|Rolling out/.exec(second.stdout)[1]).not.toBe("0");
  const third = await (await runUntil(/Serving from NEW/)).stop();
  expect(third.stdout).not.toMatch(/Shadowing|at 10%/);
  expect([third.code, third.stderr]).toEqual([0, ""]);
  expect((await runCli(["report", dir])).code).toBe(0);

  const other = await runCli(["migrate", next, old, "--dir", dir]);
  expect([other.code, other.stderr]).toEqual([2, expect.stringContaining("holds another move")]);
});
