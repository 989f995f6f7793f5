// The shipped suite on each real server, one at a time, over the layout that `conformance init` writes for it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { runCli } from "../support/cli.js";
import { scratchFolder } from "../support/sidecar.js";
import { putRow, rowOf, rowsOnPage } from "./conformance/page.js";
import { SERVERS } from "./conformance/servers.js";
import { INTEROP } from "./support/environments.js";

const UPDATE = process.env.TENSORFERRY_INTEROP_UPDATE === "1";

it.each(SERVERS)("$title fails the cases on its list, and no others", async ({ layout, start }) => {
  const dir = scratchFolder();
  expect(await runCli(["conformance", "init", dir, "--for", layout])).toMatchObject({ code: 0 });
  const { urls, stop } = await start(dir);
  onTestFinished(stop);

  for (const [title, url] of Object.entries(urls)) {
    const name = title.toLowerCase().match(/\w+/g).join("-");
    const list = join(INTEROP, "conformance", "known-failures", `${name}.txt`);
    const report = join(dir, `${name}.json`);
    const listFlag = UPDATE ? "--write-known-failures" : "--known-failures";
    const { code, stdout, stderr } = await runCli([
      "conformance",
      "--target",
      url,
      "--wait",
      listFlag,
      list,
      "--json",
      report,
    ]);
    expect(code, stdout + stderr).toBe(0);
    const row = rowOf(title, JSON.parse(readFileSync(report, "utf8")).outcomes);
    if (UPDATE) putRow(title, row);
    expect(rowsOnPage()).toContain(row);
  }
});
