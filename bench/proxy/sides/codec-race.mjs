// A process that times the JSON codec alone on the image, and prints each contender's rounds as JSON.
import { parseJson } from "../../../dist/codecs/json/node.js";
import { readFlat, readTensor } from "../../../dist/codecs/json/read-tensor.js";
import { JsonWriter } from "../../../dist/codecs/json/writer.js";
import { DEFAULT_LIMITS } from "../../../dist/ir/limits.js";
import { interleave } from "../load/rounds.mjs";
import { pythonJson } from "../wire/json.mjs";
import { nest } from "../wire/nested.mjs";
import { bytesOf } from "../wire/values.mjs";
import { inputsOf } from "../workloads.mjs";

const WARM_UP_ROUNDS = 2;
const CALLS_PER_TURN = 3;

const [{ shape, values }] = inputsOf("image");
const options = { limits: DEFAULT_LIMITS };
const tensor = { kind: "tensor", dtype: "float32", shape, data: bytesOf(values) };

function shortest(value) {
  for (let digits = 1; ; digits++)
    if (Math.fround(Number(value.toPrecision(digits))) === value) return Number(value.toPrecision(digits));
}

/** A loop, which is faster than `flat()`. */
function fill(array, list, start = 0) {
  if (!Array.isArray(list[0])) {
    array.set(list, start);
    return start + list.length;
  }
  return list.reduce((at, row) => fill(array, row, at), start);
}

function plainRead(text) {
  const array = new Float32Array(values.length);
  fill(array, JSON.parse(text));
  return array;
}

/** The built-ins are given a string and may return one, so they are spared the conversion from and to bytes. */
function reading(title, list, read) {
  const body = pythonJson.encode(list);
  const text = body.toString();
  return [
    { title, run: () => plainRead(text), bitsOf: bytesOf },
    { title, run: () => read(parseJson(body)), bitsOf: ({ data }) => bytesOf(data) },
  ];
}

const reads = Object.entries({
  "17 digits": Array.from(values),
  shortest: Array.from(values, shortest),
}).flatMap(([digits, list]) => [
  reading(`Read, flat, ${digits}`, list, (node) => readFlat("x", node, "float32", shape, options)),
  reading(`Read, nested, ${digits}`, nest(list, shape), (node) => readTensor("x", node, "float32", options)),
]);
const writes = [true, false].map((flat) => {
  const title = `Write, ${flat ? "flat" : "nested"}`;
  const bitsOf = (text) => bytesOf(plainRead(text));
  return [
    { title, run: () => JSON.stringify(flat ? Array.from(values) : nest(Array.from(values), shape)), bitsOf },
    {
      title,
      run: () => new JsonWriter().tensor("x", tensor, { flat }).finish(),
      bitsOf: (chunks) => bitsOf(Buffer.concat(chunks).toString()),
    },
  ];
});

function takeTurn({ title, run, bitsOf }) {
  let [result, totalMs] = [undefined, 0];
  for (let call = 0; call < CALLS_PER_TURN; call++) {
    const startMs = performance.now();
    result = run();
    totalMs += performance.now() - startMs;
  }
  if (!bitsOf(result).equals(tensor.data)) throw new Error(`${title} changed the values`);
  return { timeMs: totalMs / CALLS_PER_TURN };
}

const results = [];
for (const pair of [...reads, ...writes]) {
  await interleave(pair, WARM_UP_ROUNDS, takeTurn);
  const [plain, ours] = await interleave(pair, Number(process.argv[2]), takeTurn);
  results.push({ title: plain.title, plain: plain.rounds, ours: ours.rounds });
}
console.log(JSON.stringify(results));
