import fc from "fast-check";
import { expect, test } from "vitest";
import { inferDType, isBase64Object, readTensor } from "../../../src/codecs/json/read-tensor.js";
import { check, damaged, refusal, unlessRefused } from "../arbitraries.js";
import { member, OPTIONS, parse } from "./support.js";

function plain(node) {
  if (node.kind === "object")
    return Object.fromEntries([...node.entries("it")].map(([key, value]) => [key, plain(value)]));
  if (node.kind === "array") return node.items("it").map(plain);
  return node.kind === "null" ? null : node[node.kind]("it");
}

const tricky = fc.string({ unit: fc.constantFrom(...'"\\[]{}:,aé😀\0'), maxLength: 4 });
const { value: documents } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(fc.integer(), fc.double({ noNaN: true, noDefaultInfinity: true })),
    fc.constantFrom(null, true, false),
    tricky,
    fc.array(tie("value"), { maxLength: 4 }),
    fc.dictionary(fc.oneof(tricky, fc.constant("__proto__")), tie("value"), { maxKeys: 4 }),
  ),
}));
const texts = fc
  .tuple(documents, fc.nat(1))
  .map(([value, indent]) => JSON.stringify({ a: [value], b: value }, null, indent));

test("any document reads as JSON.parse reads it", () => {
  check(
    fc.property(texts, (text) => {
      expect(JSON.stringify(plain(parse(text)))).toBe(JSON.stringify(JSON.parse(text)));
    }),
    1000,
  );
});

test("a damaged document is refused, or reads as JSON.parse reads it", () => {
  const bytes = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('[]{}",:\\-.e0 ')));
  check(
    fc.property(
      damaged(
        texts.map((text) => Buffer.from(text)),
        bytes,
      ),
      (body) => {
        const value = unlessRefused(() => plain(parse(body)));
        if (value !== undefined)
          expect(JSON.stringify(value)).toBe(JSON.stringify(JSON.parse(body.toString())));
        for (const node of unlessRefused(() => parse(body).entries("it").values()) ?? []) {
          unlessRefused(() => isBase64Object(node));
          unlessRefused(() =>
            readTensor("x", node, inferDType(node) ?? "float32", { ...OPTIONS, base64: true }),
          );
        }
      },
    ),
    3000,
  );
});

test.each([
  ["", /the body is empty/],
  [" \n", /the body is empty/],
  ['{"a":1,}', /at byte 7: expected '"', found '}'/],
  ['{"a" 1}', /at byte 5: expected ':'/],
  ["[1,2", /at byte 4: .* found the end/],
  ['{"a":tru}', /at byte 8: expected true/],
  ["[1] x", /at byte 4/],
  ['"abc', /end of a string/],
])("%j is refused with its cause", (text, message) => {
  expect(refusal(() => parse(text)).message).toMatch(message);
});

test("a BOM is skipped, and trailing bytes on request", () => {
  expect(plain(parse('\ufeff{"a":[3]} ] "tail":', { allowTrailing: true }))).toEqual({ a: [3] });
});

test("deep nesting under another key is harmless", () => {
  const depth = 200_000;
  for (const junk of [
    `${"[".repeat(depth)}${"]".repeat(depth)}`,
    `${"[".repeat(depth)}"a"${"]".repeat(depth)}`,
    `${'{"a":['.repeat(depth)}${"]}".repeat(depth)}`,
  ]) {
    const members = parse(`{"junk":${junk},"x":[4]}`).entries("body");
    expect(plain(members.get("x"))).toEqual([4]);
    expect(refusal(() => members.get("junk").string('"junk"')).message).toMatch(
      /^"junk" must be a string, but is /,
    );
  }
});

test("members: duplicates are refused, and fields leaves out null", () => {
  expect(refusal(() => parse('{"a":1,"\\u0061":2}').entries("body")).message).toBe(
    'body has the key "a" twice',
  );
  const node = parse('{"a":null,"b": [1, 2] }');
  expect([...node.entries("body").keys()]).toEqual(["a", "b"]);
  expect([...node.fields("body")].map(([key, value]) => [key, Buffer.from(value.raw()).toString()])).toEqual([
    ["b", "[1, 2]"],
  ]);
});

test("a scalar keeps integers apart from other numbers", () => {
  const items = parse('[18446744073709551615,-1,1.0,1e2,NaN,"a",true]').items("list");
  expect(items.map((item) => item.scalar("item"))).toEqual([
    2n ** 64n - 1n,
    -1n,
    1,
    100,
    Number.NaN,
    "a",
    true,
  ]);
  expect(refusal(() => parse("[]").scalar("p")).message).toMatch(/^p must be .* but is a list/);
  expect(refusal(() => parse("1e999").scalar("p")).message).toMatch(/too large/);
});

test.each([
  ["[[1,-2],[3,4]]", "int64"],
  ["[9223372036854775807,-9223372036854775808]", "int64"],
  ["[9223372036854775808,1]", "uint64"],
  ["[1,2.0]", "float64"],
  ["[1,1e2]", "float64"],
  ["NaN", "float64"],
  ["[1,null]", "float64"],
  ["[[true]]", "bool"],
  ['["a"]', "string"],
  ['[{"b64":""}]', "string"],
  ["[[],[]]", undefined],
])("%s is inferred as %s", (text, dtype) => {
  expect(inferDType(member(text))).toBe(dtype);
});

test.each([
  ['{ "b64" : "YQ==" }', true],
  ['{"b64":"YQ==","x":1}', false],
  ['{"b64":1}', false],
  ["{}", false],
  ['"b64"', false],
])("isBase64Object(%s) is %s", (text, expected) => {
  expect(isBase64Object(member(text))).toBe(expected);
});
