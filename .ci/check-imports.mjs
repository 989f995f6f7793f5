// Imports point down: each folder of src/ may import only the folders listed for it.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";

const ALLOWED = {
  ir: [],
  codecs: ["ir"],
  transport: ["ir"],
  store: ["ir", "codecs"],
  fallback: ["ir", "codecs"],
  proxy: ["ir", "codecs"],
  translators: ["ir", "codecs", "transport"],
  verify: ["ir", "codecs", "proxy"],
  telemetry: ["ir", "transport"],
  config: ["ir", "codecs", "transport", "translators", "proxy", "store", "fallback", "verify"],
};

const root = process.argv[2] ?? "src";

/** Why `from` may not import `to`, each a path under the root split at its slashes. */
function objection(from, to) {
  if (from.length === 1 || ["cli", "library", "workers"].includes(from[0])) return undefined;
  if (!Object.hasOwn(ALLOWED, from[0])) return `${from[0]}/ has no place in the list of layers`;
  if (from[0] !== to[0])
    return ALLOWED[from[0]].includes(to[0]) ? undefined : `${from[0]}/ may not import ${to[0]}`;
  const crosses =
    from[0] === "translators" && from.length > 2 && to[1] !== from[1] && to[1] !== "translator.js";
  return crosses ? "a translator may not import another" : undefined;
}

const files = readdirSync(root, { recursive: true }).filter((file) => file.endsWith(".ts"));
const problems = files.flatMap((file) =>
  [...readFileSync(join(root, file), "utf8").matchAll(/(?:from |import\(?\s*)"(\.[^"]*)"/g)].flatMap(
    ([, specifier]) => {
      const target = relative(root, join(root, dirname(file), specifier));
      const why = objection(file.split(sep), target.split(sep));
      return why ? [`${join(root, file)} imports ${specifier}: ${why}`] : [];
    },
  ),
);

console.log(problems.join("\n") || `Imports point down in all ${files.length} source files.`);
process.exitCode = problems.length > 0 ? 1 : 0;
