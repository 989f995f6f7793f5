import { once } from "node:events";
import { createServer, request } from "node:http";
import { expect, it, onTestFinished } from "vitest";
import { sidecarFor } from "../support/sidecar.js";

const UPSTREAM = "kserve+grpc://127.0.0.1:9";

async function relayTo(handler, paths = []) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () => void server.close().closeAllConnections();
  onTestFinished(stop);
  const { restAddress } = await sidecarFor({
    upstream: UPSTREAM,
    relay: { url: `http://127.0.0.1:${server.address().port}`, paths },
  });
  return { base: `http://${restAddress}`, server, stop };
}

const echo = async (incoming, reply) =>
  reply
    .writeHead(418, { "x-seen": incoming.headers["x-mine"] ?? "" })
    .end(`${incoming.method} ${incoming.url} ${Buffer.concat(await incoming.toArray())}`);

it("is off by default", async () => {
  const { restAddress } = await sidecarFor({ upstream: UPSTREAM });
  expect((await fetch(`http://${restAddress}/v3/chat/completions`)).status).toBe(404);
});

it.each(["/v3/chat/completions?a=%20b", "/v1/chat/completions", "/v2/models/m/infer"])(
  "passes %s on whole",
  async (path) => {
    const { base } = await relayTo(echo, ["/v2/models/m"]);
    const reply = await fetch(base + path, { method: "POST", body: "hello", headers: { "x-mine": "1" } });
    expect([reply.status, reply.headers.get("x-seen"), await reply.text()]).toEqual([
      418,
      "1",
      `POST ${path} hello`,
    ]);
  },
);

it("leaves translated routes alone", async () => {
  const { base } = await relayTo(echo, ["/v2/models/m"]);
  expect([(await fetch(`${base}/healthz`)).status, (await fetch(`${base}/v2/models/m2`)).status]).toEqual([
    200, 503,
  ]);
});

it.each([{}, { expect: "100-continue" }])(
  "tells the upstream when the client leaves, with headers %j",
  async (headers) => {
    const { base, server } = await relayTo((incoming) => incoming.resume());
    const client = request(`${base}/slow/path`, { method: "POST", headers }).on("error", () => {});
    client.end("whole body");
    const [incoming, reply] = await once(server, "request");
    if (!incoming.complete) await once(incoming, "end");
    client.destroy();
    await once(reply, "close");
    expect(reply.writableEnded).toBe(false);
  },
);

it("cuts the client off when the upstream dies in the middle of a body", async () => {
  const { base, stop } = await relayTo((_, reply) => reply.write("half"));
  const reply = await fetch(`${base}/a/b`);
  stop();
  await expect(reply.text()).rejects.toThrow("terminated");
});

it("answers 502 when the upstream is down", async () => {
  const { base, stop } = await relayTo(echo);
  stop();
  const reply = await fetch(`${base}/a/b`);
  expect([reply.status, await reply.json()]).toEqual([
    502,
    { error: "the relay's upstream failed (ECONNREFUSED)" },
  ]);
});
