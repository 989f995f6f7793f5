import { resolve } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { loadProtos, serveGrpc } from "../peers/grpc.js";
import { TRITON } from "../peers/kserve-tensor.js";
import { scratchFolder } from "../support/sidecar.js";
import { runPython } from "./support/process.js";

it("call reads the files that NumPy and safetensors write, and saves files that they read", async () => {
  const echo = await serveGrpc([
    loadProtos("kserve")["inference.GRPCInferenceService"],
    {
      ServerMetadata: () => TRITON,
      ModelMetadata: ({ name }) => ({ name }),
      ModelInfer: ({ model_name, inputs, raw_input_contents }) => ({
        model_name,
        outputs: inputs,
        raw_output_contents: raw_input_contents,
      }),
    },
  ]);
  onTestFinished(() => echo.stop());
  const command = [
    process.execPath,
    resolve("dist/cli/main.js"),
    "call",
    `kserve+grpc://127.0.0.1:${echo.port}`,
    "echo",
  ];
  const checks = ["stored", "deflated", "streamed", "zip64", "npy", "safetensors", "json", "pickle"];
  expect(await runPython("tools", "call_files.py", [command, scratchFolder()])).toEqual(
    Object.fromEntries(checks.map((name) => [name, true])),
  );
});
