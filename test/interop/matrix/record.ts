import { mkdirSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { RECORDED } from "../../fixtures/cases.js";
import { callServer, FOLDER, type Recording, transportOf } from "../../fixtures/recordings.js";
import { type Exchange, send, serveWire, type Transport } from "../../fixtures/wire.js";
import { CACHE, INTEROP } from "../support/environments.js";
import type { Upstream } from "./peers.js";

export const tap = (transport: Transport, address: string, seen?: Exchange[]) =>
  serveWire(transport, (request) => send(address, request), seen);

export const recordedFor = ({ dtypes }) =>
  RECORDED.filter(({ echoes }) => !echoes || dtypes.includes(echoes));

export async function recordServer(upstream: Upstream, url: string): Promise<Recording> {
  const { name, peer, standIn, undescribed } = upstream;
  const address = new URL(url).host;
  const head = { name, peer, standIn, url: url.replace(address, "ADDRESS"), undescribed };
  const calls = {};
  for (const call of recordedFor(upstream)) {
    const { stop, seen, address: tapped } = await tap(transportOf(url), address);
    const { error } = await callServer(head, tapped, call).finally(stop);
    if (call.outputs && error) throw error;
    calls[call.name] = seen;
  }
  return { ...head, calls };
}

export function save(side: "clients" | "servers", recording: Recording) {
  const text = `${JSON.stringify(recording, null, 1)}\n`;
  for (const path of [homedir(), tmpdir(), CACHE, INTEROP]) expect(text).not.toContain(join(path, "/"));
  mkdirSync(join(FOLDER, side), { recursive: true });
  writeFileSync(
    join(FOLDER, side, `${recording.name.toLowerCase().replace(/\W+/g, "-").replace(/-$/, "")}.json`),
    text,
  );
}
