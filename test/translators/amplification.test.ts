// Small messages that would otherwise become far larger objects, or far more work.
import protobuf from "protobufjs";
import { describe, expect, it, onTestFinished } from "vitest";
import { parseJson } from "../../src/codecs/json/node.js";
import { writeJson } from "../../src/codecs/json/payload.js";
import { Schema } from "../../src/codecs/protobuf/schema.js";
import { ItemCount } from "../../src/ir/item-count.js";
import { DEFAULT_LIMITS } from "../../src/ir/limits.js";
import { MemoryBudget } from "../../src/ir/memory/budget.js";
import { charged, ITEM_BYTES } from "../../src/ir/memory/charge.js";
import { decodeRaw } from "../../src/translators/kserve/tensor.js";
import { splitRows } from "../../src/translators/mindspore/split-rows.js";
import { inputsFrom } from "../../src/translators/tfserving/examples.js";
import { encodePredictReply } from "../../src/translators/tfserving/rest/reply.js";
import { decodeTensors } from "../../src/translators/tfserving/tensor.js";
import { kserveGrpcUpstream, rawClient } from "../peers/kserve-grpc.js";
import { tensorOf } from "../peers/tensor.js";
import { postJson, sidecarFor } from "../support/sidecar.js";

const ITEMS = 2 ** 21;
const TOO_MANY = /more than the limit of 2097152/;
const zeros = (shape, length) => ({ kind: "tensor", dtype: "uint8", shape, data: new Uint8Array(length) });
/** `content` inside fields of these numbers, outermost first. */
const nested = (ids, content) =>
  ids.reduceRight(
    (inner, id) =>
      protobuf.Writer.create()
        .uint32((id << 3) | 2)
        .bytes(inner)
        .finish(),
    content,
  );
const repeated = (bytes, count) => Buffer.alloc(bytes.length * count, Buffer.from(bytes));

describe("a protobuf message", () => {
  const kserve = new Schema("kserve/grpc_service.proto");
  const request = kserve.message("inference.ModelInferRequest");
  const reply = kserve.message("inference.ModelInferResponse");
  const predict = new Schema("tfserving/serving.proto").message("tensorflow.serving.PredictRequest");

  it.each([
    ["outputs of a reply", reply, [], [0x2a, 0]],
    ["strings", request, [5, 5], [0x42, 0]],
    ["packed dimensions", request, [5, 3], [1]],
    ["unpacked dimensions", request, [5], [0x18, 1]],
    ["dimensions in a map's value", predict, [2, 2, 2], [0x12, 0]],
  ])("is refused for too many %s", (_, codec, ids, item) => {
    expect(() => codec.decode(nested(ids, repeated(item, ITEMS + 1)))).toThrow(TOO_MANY);
  });

  it("may hold more numbers of tensor data than that", () => {
    const { inputs } = request.decode(nested([5, 5, 2], repeated([1], ITEMS + 1)));
    expect(inputs[0].contents.int_contents[0].length).toBe(ITEMS + 1);
  });
});

it("counts the items of all the lists in a JSON document together", () => {
  const [first, second] = parseJson(Buffer.from("[[0,0],[0,0]]")).items("the body");
  first.scanner("the first").items.add("others", ITEMS - 5);
  expect(first.items("the first")).toHaveLength(2);
  expect(() => second.items("the second")).toThrow(TOO_MANY);
});

it("counts the strings of all the tensors in a message together", () => {
  const tensor = { dtype: 7, tensor_shape: { dim: [{ size: ITEMS / 2 + 1 }] } };
  expect(() =>
    decodeTensors(
      ["a", "b"].map((name) => ({ name, tensor })),
      DEFAULT_LIMITS,
    ),
  ).toThrow(TOO_MANY);
  const strings = new ItemCount();
  strings.add("earlier tensors", ITEMS - 1);
  expect(() => decodeRaw({ name: "a", dtype: "string", shape: [2] }, Buffer.alloc(8), strings)).toThrow(
    TOO_MANY,
  );
});

it.each([
  [1000, 0],
  [1, 999],
  [0, 1000],
])("of 1,000 strings with %i sent, charges again only for the %i that are filled in", (sent, filled) => {
  const budget = new MemoryBudget({ capacityBytes: 2 ** 30, maxMemoryBytes: 2 ** 30 });
  const string_val = Array.from({ length: sent }, () => Buffer.from("a"));
  const tensor = { dtype: 7, tensor_shape: { dim: [{ size: 1000 }] }, string_val };
  charged({ memory: budget.open() }, () => decodeTensors([{ name: "a", tensor }], DEFAULT_LIMITS));
  expect(budget.heldBytes).toBe(filled * ITEM_BYTES);
});

it("refuses a context of empty features that every example would repeat", () => {
  const feature = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`f${index}`, {}]));
  const list = { context: { features: { feature } }, examples: Array(2 ** 16).fill({}) };
  expect(() => inputsFrom(list, [], DEFAULT_LIMITS)).toThrow(TOO_MANY);
});

it.each([5e7, 1e12])("does no work for each of %d empty rows", (rows) => {
  const values = [{ name: "y", value: zeros([rows, 0], 0) }];
  expect(() => encodePredictReply(values, "row", DEFAULT_LIMITS)).toThrow(TOO_MANY);
  expect(() => splitRows(values, DEFAULT_LIMITS)).toThrow(/over the limit/);
});

it("counts a name once for each row that repeats it", () => {
  const [name, values] = ["n".repeat(2 ** 16), zeros([2 ** 13], 2 ** 13)];
  expect(() => splitRows([{ name, value: values }], DEFAULT_LIMITS)).toThrow(/over the limit/);
  expect(() => writeJson({ name: "t", value: { kind: "table", columns: [{ name, values }] } })).toThrow(
    /over the limit/,
  );
});

it("refuses calls that multiply, and serves those just within the limit", async () => {
  const specs = { x: { dtype: "float64", shape: [-1] } };
  const mock = await kserveGrpcUpstream.start({
    m: { signature: { inputs: specs, outputs: specs }, run: (inputs) => inputs },
  });
  onTestFinished(mock.stop);
  const sidecar = await sidecarFor({
    upstream: mock.url,
    translate: true,
    limits: { maxMessageBytes: 2 ** 18 },
  });
  const call = (length, fetches) =>
    rawClient.call(
      sidecar,
      "m",
      { x: tensorOf("uint8", [length], Array(length).fill(1)) },
      { outputs: Array(fetches).fill("x") },
    );

  expect((await call(2 ** 12, 7)).outputs.x.shape).toEqual([2 ** 12]);
  await expect(call(2 ** 12, 9)).rejects.toThrow(/each output repeated.* over the limit/);
  await expect(call(2 ** 15 + 1, 1)).rejects.toThrow(/"x" as float64, is over the limit/);
  await expect(call(1, 4097)).rejects.toThrow(/limit of 4096 requested outputs/);
  const inputs = Object.fromEntries(Array.from({ length: 4097 }, (_, index) => [index, 0]));
  expect(await postJson(sidecar, "/v1/models/m:predict", { inputs })).toMatchObject({
    status: 413,
    body: { error: expect.stringContaining("limit of 4096 inputs") },
  });
  const { body } = await postJson(sidecar, "/model/m:predict", { instances: Array(65_537).fill({}) });
  expect(body.error_msg).toContain("limit of 65536 instances");
});
