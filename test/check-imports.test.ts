import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { scratchFolder } from "./support/sidecar.js";

it.each([
  ["ir/a.ts", "../codecs/b.js", 1],
  ["proxy/a.ts", "../translators/list.js", 1],
  ["translators/bento/a.ts", "../kserve/b.js", 1],
  ["translators/bento/a.ts", "../../codecs/b.js", 0],
])("the import check, for %s importing %s, exits %i", (file, specifier, status) => {
  const root = scratchFolder();
  mkdirSync(dirname(join(root, file)), { recursive: true });
  writeFileSync(join(root, file), `import { b } from "${specifier}";`);
  expect(spawnSync(process.execPath, [".ci/check-imports.mjs", root]).status).toBe(status);
});
