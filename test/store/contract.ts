import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { FerryError } from "../../src/ir/error.js";
import { context, toArray } from "../transport/support.js";

/** A safetensors file, since some stores take nothing else. */
export function sampleFile(dataBytes, seed = "") {
  const json = `{"t":{"dtype":"U8","shape":[${dataBytes}],"data_offsets":[0,${dataBytes}]}}`.padEnd(120);
  const data = createHash("shake256", { outputLength: dataBytes }).update(seed).digest();
  return Buffer.concat([Buffer.from([120, 0, 0, 0, 0, 0, 0, 0]), Buffer.from(json), data]);
}

/** "b" and the unpadded base32 of 01 55 12 20 and the digest, without the library that the product uses. */
export function cidOf(bytes) {
  const binary = [1, 0x55, 0x12, 0x20, ...createHash("sha256").update(bytes).digest()];
  const groups = binary
    .map((byte) => byte.toString(2).padStart(8, "0"))
    .join("")
    .match(/.{1,5}/g);
  return `b${groups.map((bits) => "abcdefghijklmnopqrstuvwxyz234567"[Number.parseInt(bits.padEnd(5, "0"), 2)]).join("")}`;
}

export const read = async (store, cid, range) => Buffer.concat(await toArray(store.get(cid, context, range)));

/** What every Store does. `open(maxBytes)` gives an empty one that lasts until the test ends. */
export function storeContract(name, open) {
  const MAX_BYTES = 2 ** 20;
  const file = sampleFile(600_000);
  const cid = cidOf(file);

  describe(`${name} as a Store`, () => {
    it("names bytes by their hash, however they are cut", async () => {
      const store = await open(MAX_BYTES);
      const stored = { cid, sizeBytes: file.length };
      expect(await store.put([file.subarray(0, 3), Buffer.alloc(0), file.subarray(3)], context)).toEqual(
        stored,
      );
      expect(await store.put([file], context)).toEqual(stored);
      expect(await store.stat(cid, context)).toEqual(stored);
      expect(cidOf(await read(store, cid))).toBe(cid);
    });

    it("reads ranges, cut at the end of the object", async () => {
      const store = await open(MAX_BYTES);
      await store.put([file], context);
      for (const [start, end] of [
        [0, 8],
        [5, 5],
        [262_140, 262_150],
        [600_000, 700_000],
        [700_000, 700_001],
      ])
        expect(await read(store, cid, { start, end })).toEqual(file.subarray(start, end));
    });

    it.each([
      [cid, "NOT_FOUND"],
      ["../secret", "INVALID_ARGUMENT"],
      ["QmMockTensorCID", "INVALID_ARGUMENT"],
    ])("blames the caller for %s with %s", async (text, code) => {
      const store = await open(MAX_BYTES);
      await expect(store.stat(text, context)).rejects.toMatchObject({ code, fault: "caller" });
      await expect(read(store, text)).rejects.toMatchObject({ code, fault: "caller" });
    });

    it("refuses an object over its budget before the object ends, and keeps what it has", async () => {
      const store = await open(MAX_BYTES);
      await store.put([file], context);
      function* endless() {
        yield sampleFile(0).fill(
          '{"t":{"dtype":"U8","shape":[9000000000],"data_offsets":[0,9000000000]}}'.padEnd(120),
          8,
        );
        for (;;) yield file;
      }
      await expect(store.put(endless(), context)).rejects.toMatchObject({ code: "RESOURCE_EXHAUSTED" });
      expect(await store.stat(cid, context)).toMatchObject({ cid });
    });

    it("passes on the failure of a source, and stores none of it", async () => {
      const store = await open(MAX_BYTES);
      const failure = new FerryError("ABORTED", "the source failed");
      function* failing() {
        yield file;
        throw failure;
      }
      await expect(store.put(failing(), context)).rejects.toBe(failure);
      await expect(store.stat(cid, context)).rejects.toMatchObject({ code: "NOT_FOUND" });
    });

    it("stores nothing for a cancelled put", async () => {
      const store = await open(MAX_BYTES);
      const controller = new AbortController();
      const reason = new FerryError("CANCELLED", "gone");
      function* cancelled() {
        yield file;
        controller.abort(reason);
      }
      await expect(store.put(cancelled(), { ...context, signal: controller.signal })).rejects.toBe(reason);
      await expect(store.stat(cid, context)).rejects.toMatchObject({ code: "NOT_FOUND" });
    });
  });
}
