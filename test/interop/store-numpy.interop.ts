import { expect, it } from "vitest";
import { scratchFolder, sidecarFor } from "../support/sidecar.js";
import { runPython } from "./support/process.js";

it.each([
  ["memory", () => "memory"],
  ["directory", scratchFolder],
])("slices and statistics from the %s store agree with NumPy", async (_kind, store) => {
  const { grpcAddress } = await sidecarFor({
    store: store(),
    routes: [{ model: "digits", embedded: "fixtures/digits/model.onnx" }],
  });
  // 13 dtypes, 15 tensors of each, and 3 slices of each tensor.
  expect(await runPython("tools", "store_numpy.py", { address: grpcAddress })).toEqual({
    slices: 585,
    statistics: 195,
  });
});
