import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, it } from "vitest";
import { identityModel, writeModel } from "../support/onnx.js";
import { scratchFolder } from "../support/sidecar.js";

const DIST = new URL("../../dist/", import.meta.url).href;

/** Calls go from the library through a listener to an embedded model. Prints the MiB of buffers that young collections leave. */
const SCRIPT = `
  const [dist, model, scheme] = process.argv.slice(1);
  (await import(dist + "sidecar/tune-process.js")).tuneProcess();
  const { createSidecar } = await import(dist + "index.js");
  const settings = { logLevel: "silent", port: 0, restPort: 0, routes: [{ model: "m", embedded: model }] };
  const server = await createSidecar(settings);
  const client = await createSidecar({ logLevel: "silent", upstream: scheme + "://" + server.grpcAddress }, { listen: false });
  const x = { data: new Float32Array(2 ** 16).fill(0.5), shape: [2 ** 16] };
  async function heldMib(callCount, ...collections) {
    await Promise.all(Array.from({ length: callCount }, () => client.infer("m", { x }).then(() => {})));
    for (let turn = 0; turn < 20; turn++) await new Promise((resolve) => setTimeout(resolve, 2));
    for (const collect of collections) collect();
    return process.memoryUsage().arrayBuffers / 2 ** 20;
  }
  const young = () => gc({ type: "minor" });
  const before = await heldMib(8, gc, gc);
  console.log((await heldMib(8, young, young)) - before);
  await Promise.all([client.close(), server.close()]);`;

// What outlives a young collection piles up, and sets off a full one every few dozen large calls. Node 24
// itself keeps every finished HTTP/2 request.
it.runIf(Number.parseInt(process.versions.node, 10) < 24).each(["kserve+grpc", "tfserving+grpc"])(
  "a young collection frees the tensors of finished calls over %s",
  (scheme) => {
    const graph = identityModel({ name: "x", output: "y", dtype: "float32", shape: ["n"] });
    const model = writeModel(join(scratchFolder(), "model.onnx"), graph);
    const args = [
      "--expose-gc",
      "--min-semi-space-size=16",
      "--input-type=module",
      "-e",
      SCRIPT,
      DIST,
      model,
      scheme,
    ];
    const keptMib = JSON.parse(execFileSync(process.execPath, args, { encoding: "utf8" }));
    // The last call may stay, with 0.5 MiB. The eight have 4 MiB.
    expect(keptMib).toBeLessThan(1);
  },
);
