import { parseJson } from "../../../src/codecs/json/node.js";
import { readTensor } from "../../../src/codecs/json/read-tensor.js";
import { JsonWriter } from "../../../src/codecs/json/writer.js";
import { elementsOf } from "../../../src/ir/elements.js";
import { DEFAULT_LIMITS } from "../../../src/ir/limits.js";

export const OPTIONS = { limits: DEFAULT_LIMITS };
export const parse = (text, options?) => parseJson(Buffer.from(text), options);
/** As a member, so that a list is leapt over and only the typed read sees its insides. */
export const member = (text) => parse(`{"x":${text},"y":0}`).entries("body").get("x");
export const read = (text, dtype, options = {}) =>
  readTensor("x", member(text), dtype, { ...OPTIONS, ...options });
export const valuesOf = (tensor) =>
  tensor.dtype === "string"
    ? tensor.data.map((bytes) => Buffer.from(bytes).toString())
    : [...elementsOf(tensor)];
export const values = (text, dtype, options?) => valuesOf(read(text, dtype, options));
export const write = (tensor, options?) =>
  Buffer.concat(new JsonWriter().tensor("x", tensor, options).finish()).toString();
export const vector = (dtype, array) => ({
  kind: "tensor",
  dtype,
  shape: [array.length],
  data: new Uint8Array(array.buffer),
});
