import { expect, it } from "vitest";
import { parseJson } from "../../../src/codecs/json/node.js";
import { tryParseJson } from "../../../src/codecs/json/payload.js";
import { readTensor } from "../../../src/codecs/json/read-tensor.js";
import { DEFAULT_LIMITS } from "../../../src/ir/limits.js";

const values = Array.from({ length: 2000 }, (_, index) => index / 4);
const items = values.join(",");
const read = (text) => readTensor("x", parseJson(Buffer.from(text)), "float32", { limits: DEFAULT_LIMITS });

it("reads a document that is one long list", () => {
  const text = ` [[${items}], [${items}]]\n`;
  expect(read(text).shape).toEqual([2, 2000]);
  expect(Buffer.from(read(text).data)).toEqual(Buffer.from(new Float32Array([...values, ...values]).buffer));
  expect(tryParseJson(Buffer.from(text)).kind).toBe("array");
});

it.each(["[$,]", "[$", "[$]]", "[[$]", "[$] [1]", "[$] x", "[$,,1]", "[$}]", "[$,01]"])(
  "refuses %s as JSON.parse does",
  (form) => {
    const text = form.replace("$", items);
    expect(() => JSON.parse(text)).toThrow();
    expect(() => read(text)).toThrow(/not valid JSON at byte \d+/);
    expect(tryParseJson(Buffer.from(text))).toBeUndefined();
  },
);
