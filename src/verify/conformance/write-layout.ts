import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { quoteAll } from "../../ir/error.js";
import { bentoml } from "./layouts/bentoml.js";
import { kserve, mlserver, triton } from "./layouts/kserve-family.js";
import type { Layout } from "./layouts/layout.js";
import { mindspore } from "./layouts/mindspore.js";
import { ovms, tensorferry } from "./layouts/onnx.js";
import { tfserving } from "./layouts/tfserving.js";
import type { Server } from "./servers.js";

const LAYOUTS: Readonly<Record<Server, () => Layout>> = {
  triton,
  mlserver,
  kserve,
  bentoml,
  ovms,
  tfserving,
  mindspore,
  tensorferry,
};

/** Writes the files that `dir` lacks, or none at all if it has one of them with other content. */
export function writeLayout(dir: string, server: Server): Layout {
  const layout = LAYOUTS[server]();
  const files = Object.entries(layout.files).map(([name, content]) => ({
    path: join(dir, name),
    bytes: Buffer.from(content),
  }));
  const different = files.filter(
    ({ path, bytes }) => existsSync(path) && !(statSync(path).isFile() && readFileSync(path).equals(bytes)),
  );
  if (different.length > 0)
    throw new Error(
      `nothing is written, since that would overwrite ${quoteAll(different.map(({ path }) => path))}`,
    );
  for (const { path, bytes } of files.filter((file) => !existsSync(file.path))) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, bytes, { flag: "wx" });
  }
  return layout;
}
