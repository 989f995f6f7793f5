// Every real client against every real server. All calls are made first, in one run of each client script.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { AFFINE, type Case, ECHOES, PAIR, UNKNOWN } from "../fixtures/cases.js";
import { FOLDER, sidecarBefore, sidecarWithMock, signaturesOf } from "../fixtures/recordings.js";
import type { Exchange } from "../fixtures/wire.js";
import { LIMITS } from "./matrix/expectations.js";
import { canMake, judge, limitOn, named, type Result, widened } from "./matrix/judge.js";
import { updatePage } from "./matrix/page.js";
import { CLIENTS, type Client, IS_SUBSET, SERVERS, UPSTREAMS } from "./matrix/peers.js";
import { recordedFor, recordServer, save, tap } from "./matrix/record.js";
import { MINILM_SIGNATURE, transformerCases } from "./matrix/transformer.js";
import { callWith, type RealCall } from "./support/peer.js";

const UPDATE = process.env.TENSORFERRY_INTEROP_UPDATE === "1";
const CASES = [AFFINE, PAIR, ...ECHOES, UNKNOWN, ...(await transformerCases())];

const calls = CLIENTS.flatMap((client) =>
  UPSTREAMS.flatMap((upstream) =>
    CASES.filter((call) => canMake(client, upstream, call)).map((call) => ({ client, upstream, call })),
  ),
);
const tapped = CLIENTS.flatMap((client) =>
  recordedFor(client).map((call) => ({ client, call, seen: [] as Exchange[] })),
);

const urls: Record<string, string> = {};
const results = new Map<object, Result>();
const stops: (() => unknown)[] = [];
let failures = 0;

/** Lets all finish before it fails, so that whatever did start gets stopped. */
async function inTwoLanes<T>(items: T[], work: (item: T) => Promise<void>) {
  const queue = items.values();
  const lane = async () => {
    for (const item of queue) await work(item);
  };
  for (const { reason } of await Promise.allSettled([lane(), lane()])) if (reason) throw reason;
}

beforeAll(async () => {
  await inTwoLanes(SERVERS, async (server) => {
    const running = await server.start();
    stops.push(running.stop);
    Object.assign(urls, running.urls);
  });

  const planned = new Map<object, RealCall>();
  function plan(key: { client: Client; call: Case }, addresses: RealCall["addresses"]) {
    const { client, call } = key;
    const outputs = Object.keys(call.outputs ?? AFFINE.outputs);
    planned.set(key, { client, addresses, model: call.model, inputs: widened(client, call.inputs), outputs });
  }
  for (const upstream of UPSTREAMS) {
    // A route to a model that the server lacks would keep the sidecar unready, and Bento's HTTP client waiting.
    const hosted = CASES.filter(({ echoes }) => !echoes || upstream.dtypes.includes(echoes));
    const signatures = { ...signaturesOf(hosted), minilm: MINILM_SIGNATURE };
    const sidecar = await sidecarBefore(urls[upstream.name], signatures, upstream.undescribed);
    stops.push(sidecar.close);
    for (const made of calls) if (made.upstream === upstream) plan(made, sidecar);
  }
  const mock = await sidecarWithMock();
  stops.push(mock.stop);
  for (const made of tapped) {
    const [grpc, rest] = await Promise.all(
      ["grpc", "rest"].map((transport) => tap(transport, mock.addresses[transport], made.seen)),
    );
    stops.push(grpc.stop, rest.stop);
    plan(made, { grpcAddress: grpc.address, restAddress: rest.address });
  }

  const runOf = ({ client }) => `${client.environment} ${client.script}`;
  await inTwoLanes([...new Set(tapped.map(runOf))], async (run) => {
    const keys = [...planned.keys()].filter((key) => runOf(key) === run);
    const answers = await callWith(keys.map((key) => planned.get(key)));
    for (const [index, key] of keys.entries()) results.set(key, answers[index]);
  });
});

afterAll(async () => {
  for (const stop of stops.reverse()) await stop();
});

describe.each(CLIENTS)("$name", (client) => {
  for (const made of calls.filter((each) => each.client === client)) {
    const { upstream, call } = made;
    it(`to ${upstream.name}: ${call.name}`, ({ onTestFailed }) => {
      onTestFailed(() => void failures++);
      judge(client, call, named(upstream, call, results.get(made)), limitOn(client, upstream, call));
    });
  }
  it("accepts the replies that a tap sees", ({ onTestFailed }) => {
    onTestFailed(() => void failures++);
    for (const made of tapped.filter((each) => each.client === client))
      judge(client, made.call, results.get(made));
  });
});

if (!IS_SUBSET) {
  it("meets every limit that it lists", () => {
    const met = new Set(calls.map(({ client, upstream, call }) => limitOn(client, upstream, call)));
    expect(LIMITS.filter((limit) => !met.has(limit))).toEqual([]);
  });
}

if (UPDATE) {
  it("rewrites the recordings and the compatibility page from a full run that passed", async () => {
    expect({ IS_SUBSET, failures }).toEqual({ IS_SUBSET: false, failures: 0 });
    for (const side of ["clients", "servers"]) rmSync(join(FOLDER, side), { recursive: true, force: true });
    for (const { client, call, seen } of tapped)
      await save("clients", { peer: { name: client.name, software: client.peer }, call, wire: seen });
    for (const upstream of UPSTREAMS) await recordServer(upstream, urls[upstream.name]);
    updatePage(calls);
  });
}
