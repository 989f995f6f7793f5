// The per-route and per-target settings, from config to wire.
import { expect, it, onTestFinished } from "vitest";
import { tensorOf } from "../peers/index.js";
import { kserveGrpcUpstream } from "../peers/kserve-grpc.js";
import { postJson, scratchFile, sidecarFor } from "../support/sidecar.js";

async function upstreamWith(inputs, outputs, run) {
  const upstream = await kserveGrpcUpstream.start({ theirs: { signature: { inputs, outputs }, run } });
  onTestFinished(() => upstream.stop());
  return { ...upstream, url: `${upstream.url}?model=theirs` };
}

const ROW = { dtype: "float32", shape: [-1, 3] };
const echo = () => upstreamWith({ x: ROW }, { y: ROW }, ({ x }) => ({ y: x }));

it("renames, transposes, batches and adds a constant, and metadata shows the caller's side", async () => {
  const upstream = await upstreamWith(
    { data: { dtype: "float32", shape: [1, 3, 1, 2] }, seed: { dtype: "int64", shape: [1] } },
    { logits: { dtype: "float32", shape: [1, 4] }, other: { dtype: "int32", shape: [1] } },
    () => ({ logits: tensorOf("float32", [1, 4], [1, 2, 3, 4]), other: tensorOf("int32", [1], [5]) }),
  );
  const sidecar = await sidecarFor({
    upstream: {
      url: upstream.url,
      inputs: { image: { name: "data", batchAxis: "add", transpose: "NHWC:NCHW" } },
      constants: { seed: { dtype: "int64", value: [2n ** 62n + 1n] } },
      outputs: {
        grid: { name: "logits", reshape: [2, -1], dtype: "int32" },
        count: { name: "other", batchAxis: "drop" },
      },
    },
  });

  const reply = await postJson(sidecar, "/v1/models/m:predict", {
    inputs: [
      [
        [1, 2, 3],
        [4, 5, 6],
      ],
    ],
  });

  expect(reply.body).toEqual({
    outputs: {
      grid: [
        [1, 2],
        [3, 4],
      ],
      count: 5,
    },
  });
  expect(upstream.received[0].inputs).toEqual({
    data: tensorOf("float32", [1, 3, 1, 2], [1, 4, 2, 5, 3, 6]),
    seed: tensorOf("int64", [1], [2n ** 62n + 1n]),
  });
  expect(await (await fetch(`http://${sidecar.restAddress}/v2/models/m`)).json()).toMatchObject({
    inputs: [{ name: "image", datatype: "FP32", shape: [1, 2, 3] }],
    outputs: [
      { name: "grid", datatype: "INT32", shape: [2, -1] },
      { name: "count", datatype: "INT32", shape: [] },
    ],
  });
});

it("refuses calls rather than pass over a rule that meets no tensor", async () => {
  const upstream = await upstreamWith({ a: ROW, b: ROW }, { y: ROW }, ({ a }) => ({ y: a }));
  const sidecar = await sidecarFor({
    upstream: { url: upstream.url, inputs: { aa: { transpose: "NC:CN" } } },
  });
  const tensor = (name) => ({ name, datatype: "FP32", shape: [1, 3], data: [1, 2, 3] });
  const reply = await postJson(sidecar, "/v2/models/m/infer", { inputs: [tensor("a"), tensor("b")] });
  expect(reply.body.error).toContain('there is no input "aa"; the inputs are "a", "b"');
  expect(upstream.received).toEqual([]);
});

it("runs before and after hooks over IR values", async () => {
  const hooks = scratchFile(
    "hooks.mjs",
    `export function before(request, { tensor, valuesOf, invalid }) {
       const { value } = request.inputs[0];
       if (valuesOf(value)[0] === 13) throw invalid("unlucky");
       if (valuesOf(value)[0] === 14) throw new Error("secret at /srv/hooks.mjs");
       return { ...request, inputs: [{ name: "x", value: tensor("float32", value.shape, valuesOf(value).map((v) => -v)) }] };
     }
     export async function after({ outputs: [{ value }] }, { tensor, valuesOf }) {
       const scores = [...valuesOf(value)];
       return { outputs: [{ name: "label", value: tensor("string", [1], ["abc"[scores.indexOf(Math.max(...scores))]]) }] };
     }`,
  );
  const signature = { inputs: { v: "float32" }, outputs: { label: "string" } };
  const sidecar = await sidecarFor({
    routes: [{ model: "m", signature, upstream: { url: (await echo()).url, hooks } }],
  });
  const call = (row) => postJson(sidecar, "/v1/models/m:predict", { instances: [row] });

  expect(await call([5, 1, 9])).toEqual({ status: 200, servedBy: "upstream", body: { predictions: ["b"] } });
  expect(await call([13, 0, 0])).toMatchObject({ status: 400, body: { error: "unlucky" } });
  expect(await call([14, 0, 0])).toMatchObject({
    status: 500,
    body: { error: `the "before" hook threw an error; the sidecar's log has it` },
  });
});

it("routes by method, and refuses the names that are not listed", async () => {
  const { url } = await echo();
  const sidecar = await sidecarFor({
    routes: [
      { model: "m", methods: "plain", upstream: url },
      { model: "m", methods: ["flat"], upstream: { url, outputs: { y: { reshape: [-1] } } } },
    ],
  });
  const call = async (model, name) =>
    postJson(sidecar, `/v1/models/${model}:predict`, { signature_name: name, inputs: [[1, 2, 3]] });

  expect((await call("m", "plain")).body).toEqual({ outputs: [[1, 2, 3]] });
  expect((await call("m", "flat")).body).toEqual({ outputs: [1, 2, 3] });
  expect(await call("m", "other")).toMatchObject({
    status: 400,
    body: { error: expect.stringContaining('its methods are "plain", "flat"') },
  });
  expect(await call("n", "plain")).toMatchObject({
    status: 404,
    body: { error: 'there is no model "n"; the models are "m"' },
  });
});

it("is live but not ready once its only upstream is gone, and counts calls under known models only", async () => {
  const upstream = await echo();
  const sidecar = await sidecarFor({ upstream: upstream.url, listeners: [{ protocol: "rest", port: 0 }] });
  const get = (path) => fetch(`http://${sidecar.listeners[2].address}${path}`);
  await postJson(sidecar, "/v1/models/m:predict", { inputs: [[1, 2, 3]] });
  expect((await get("/readyz")).status).toBe(200);
  await upstream.stop();
  await postJson(sidecar, "/v1/models/made-up:predict", { inputs: [[1, 2, 3]] });

  expect([(await get("/healthz")).status, (await get("/readyz")).status]).toEqual([200, 503]);
  expect((await (await get("/metrics")).text()).match(/^tensorferry_calls_total.*/gm)).toEqual([
    'tensorferry_calls_total{model="m",protocol="tfserving",backend="upstream",code="OK"} 1',
    'tensorferry_calls_total{model="",protocol="tfserving",backend="upstream",code="UNAVAILABLE"} 1',
  ]);
});
