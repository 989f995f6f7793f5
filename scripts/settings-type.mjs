// Prints src/library/settings.ts from config.schema.json. zod's own input type would be `unknown` wherever a
// key has a shorthand, and would make every consumer compile zod's declarations.
import { readFileSync } from "node:fs";

const PRIMITIVES = {
  string: "string",
  integer: "number",
  number: "number",
  boolean: "boolean",
  null: "null",
};
const nameByBody = new Map();

const capitalized = (key) => key.charAt(0).toUpperCase() + key.slice(1);

/** `path` holds the keys that lead to the node, the nearest first. */
function typeOf(node, path) {
  if (node.$ref) throw new Error(`a $ref is not supported, at ${path.toReversed().join(".")}`);
  const choices =
    node.anyOf ?? node.oneOf ?? (Array.isArray(node.type) && node.type.map((type) => ({ ...node, type })));
  if (choices) return [...new Set(choices.map((choice) => typeOf(choice, path)))].join(" | ");
  if (node.enum || "const" in node)
    return (node.enum ?? [node.const]).map((value) => JSON.stringify(value)).join(" | ");
  if (node.prefixItems) return `readonly [${node.prefixItems.map((item) => typeOf(item, path)).join(", ")}]`;
  if (node.type === "array") return `ReadonlyArray<${typeOf(node.items ?? {}, path)}>`;
  if (node.properties) return interfaceOf(node, path);
  if (node.type === "object") return `Record<string, ${typeOf(node.additionalProperties ?? {}, path)}>`;
  return PRIMITIVES[node.type] ?? "unknown";
}

/** Sections that are alike share one name, made of as few of their keys as keep it unique. */
function interfaceOf({ properties, required = [] }, path) {
  const body = Object.entries(properties)
    .map(([key, node]) => {
      const comment = node.description ? `  /** ${node.description.replaceAll("*/", "*\\/")} */\n` : "";
      return `${comment}  ${key}${required.includes(key) ? "" : "?"}: ${typeOf(node, [key, ...path])};\n`;
    })
    .join("");
  const taken = [...nameByBody.values()];
  let name = `${capitalized(path[0] ?? "")}Settings`;
  for (let depth = 1; taken.includes(name); depth++) name = capitalized(path[depth] ?? "other") + name;
  if (!nameByBody.has(body)) nameByBody.set(body, name);
  return nameByBody.get(body);
}

typeOf(JSON.parse(readFileSync(new URL("../config.schema.json", import.meta.url), "utf8")), []);
console.log("// biome-ignore-all format: written by `npm run schema`");
for (const [body, name] of nameByBody) console.log(`\nexport interface ${name} {\n${body}}`);
