// What `npm start` serves, against onnxruntime called directly.
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { InferenceSession, Tensor } from "onnxruntime-node";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { CLIENTS, elementsOf, tensorOf, UPSTREAMS } from "../peers/index.js";
import { serveCli } from "../support/cli.js";
import { sidecarFor } from "../support/sidecar.js";

const { images } = JSON.parse(readFileSync("fixtures/digits/held-out.json", "utf8"));
const flat = images.flatMap((image) => image.pixels);
const pixels = tensorOf("float32", [images.length, 64], flat);
let served: Awaited<ReturnType<typeof serveCli>>;
let expected: Float32Array;

beforeAll(async () => {
  const { start } = JSON.parse(readFileSync("package.json", "utf8")).scripts;
  served = await serveCli([...start.split(" serve ")[1].split(" "), "--device", "cpu"]);
  const session = await InferenceSession.create("fixtures/digits/model.onnx");
  expected = (await session.run({ pixels: new Tensor("float32", flat, [images.length, 64]) })).scores.data;
});

afterAll(async () => {
  expect((await served.stop()).code).toBe(0);
});

async function scoresThrough(client, addresses) {
  const { outputs, servedBy } = await client.call(addresses, "digits", { pixels }, { outputs: ["scores"] });
  const [scores] = Object.values(outputs);
  return { servedBy, shape: scores.shape, values: Float32Array.from(elementsOf(scores)) };
}

const topClass = (scores) => scores.indexOf(Math.max(...scores));

it("the model gets nine in ten of the held-out digits right", () => {
  const right = images.filter(
    ({ label }, row) => topClass(expected.subarray(row * 10, row * 10 + 10)) === label,
  );
  expect(right.length).toBeGreaterThanOrEqual(images.length * 0.9);
});

it("the printed curl line classifies the first held-out digit", () => {
  const line = /^ {2}(curl .*)$/m.exec(served.output.stdout)[1];
  const { predictions } = JSON.parse(execSync(line, { stdio: "pipe" }).toString());
  expect(topClass(predictions[0])).toBe(images[0].label);
});

it.each(CLIENTS)("$name gets onnxruntime's scores", async (client) => {
  expect(await scoresThrough(client, served)).toEqual({
    servedBy: "embedded",
    shape: [images.length, 10],
    values: expected,
  });
});

describe.each(UPSTREAMS)("a second sidecar in front, with $name", ({ name }) => {
  it("gives every client the same scores", async () => {
    const upstream = `${name}://${name.endsWith("+grpc") ? served.grpcAddress : served.restAddress}`;
    // These two protocols have no metadata, and v1 REST has no dtypes.
    const signature = { inputs: { pixels: "float32" }, outputs: { scores: "float32" } };
    const front = await sidecarFor({
      upstream,
      routes: /mindspore|ipfrs/.test(name) ? [{ model: "digits", signature }] : [],
    });
    for (const client of CLIENTS) {
      expect(await scoresThrough(client, front), client.name).toEqual({
        servedBy: "upstream",
        shape: [images.length, 10],
        values: expected,
      });
    }
  });
});
