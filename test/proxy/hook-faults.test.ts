import { expect, it } from "vitest";
import { backgroundContext } from "../../src/ir/deadline.js";
import { FerryError } from "../../src/ir/error.js";
import { loadHooks, throughHooks } from "../../src/proxy/binding/hooks.js";
import { SYSTEM_CLOCK } from "../../src/support/clock.js";
import { BODY, INFER, kserveHttp, send } from "../relay/support.js";
import { scratchFile, sidecarFor } from "../support/sidecar.js";
import { fakeEndpoint, pausedClock, routeOver } from "./harness.js";

async function hooked(source, timeoutMs = 500) {
  const fallback = fakeEndpoint();
  const hooks = scratchFile("hooks.mjs", source);
  const route = routeOver(fakeEndpoint(), { fallback, upstreamSettings: { hooks, timeoutMs } });
  await route.opened;
  return { ...route, fallback };
}

it.each(["before", "after"])('a hung "%s" hook fails its call, which no fallback takes', async (hook) => {
  const { infer, clock, fallback } = await hooked(`export const ${hook} = () => new Promise(() => {});`);
  const call = infer().catch((error) => error);
  await clock.advance(500);
  expect(await call).toMatchObject({
    code: "DEADLINE_EXCEEDED",
    fault: "sidecar",
    message: `the "${hook}" hook did not finish within 500 ms (timeoutMs)`,
  });
  expect(fallback.calls).toEqual([]);
});

it("a hung hook does not outlast its caller's deadline or departure", async () => {
  const { infer, clock } = await hooked("export const before = () => new Promise(() => {});");
  const caller = new AbortController();
  const calls = [{ deadlineMs: clock.now() + 100 }, { signal: caller.signal }].map((context) =>
    infer({}, context).catch(({ message }) => message),
  );
  await clock.advance(100);
  caller.abort(new FerryError("CANCELLED", "it left"));
  expect(await Promise.all(calls)).toEqual([
    `the "before" hook did not finish within the caller's deadline`,
    "it left",
  ]);
});

it("a hook that loops is stopped", async () => {
  const { infer } = await hooked("export async function before() { for (;;); }", 20);
  await expect(infer()).rejects.toThrow('the "before" hook did not finish within 20 ms');
});

it("a hung hook frees its call's place, and sets no handler on the host's process", async () => {
  const handlers = () =>
    ["uncaughtException", "unhandledRejection"].map((name) => process.listenerCount(name));
  const before = handlers();
  const hooks = scratchFile("hooks.mjs", "export const before = () => new Promise(() => {});");
  const sidecar = await sidecarFor({
    limits: { maxInFlightCalls: 1 },
    upstream: { url: (await kserveHttp()).url, hooks, timeoutMs: 30 },
  });
  for (const _ of [1, 2]) expect((await send(sidecar, INFER, BODY)).status).toBe(504);
  expect(handlers()).toEqual(before);
});

it("a hook file that never finishes loading, or throws a bare value, is refused by name", async () => {
  const clock = pausedClock();
  const path = scratchFile("hooks.mjs", "await new Promise(() => {});");
  const loading = loadHooks({ path, changedMs: 1 }, clock).catch(({ message }) => message);
  await clock.advance(20_000);
  expect(await loading).toBe(`cannot load the hooks in ${path}: it has not finished loading after 20 s`);
  await expect(loadHooks({ path: scratchFile("h.mjs", 'throw "no";'), changedMs: 1 }, clock)).rejects.toThrow(
    /h\.mjs: no$/,
  );
});

it("hooks see each string as a Buffer, whichever kind of view a decoder made", async () => {
  const data = ["ab", "cd"].map((text) => new TextEncoder().encode(text));
  const values = [{ name: "x", value: { kind: "tensor", dtype: "string", shape: [2], data } }];
  const seen = [];
  const see = ([{ value }]) => seen.push(value.data.map(String));
  const hooks = {
    before: (request) => see(request.inputs) && request,
    after: (response, _tools, request) => see(response.outputs) && see(request.inputs) && response,
  };
  const time = { timeoutMs: 5000, clock: SYSTEM_CLOCK };
  await throughHooks(hooks, { model: "m", inputs: values }, backgroundContext(), time, async () => ({
    outputs: values,
  }));
  expect(seen).toEqual(Array(3).fill(["ab", "cd"]));
});
