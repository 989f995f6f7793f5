import { identityModel, type OnnxGraph } from "../support/onnx.js";

const body = identityModel(
  { name: "go", dtype: "bool", shape: [] },
  { name: "carried", dtype: "int64", shape: [] },
);

/** Loops `n` times and returns `n`. */
export const LOOP: OnnxGraph = {
  inputs: [{ name: "n", dtype: "int64", shape: [] }],
  outputs: [{ name: "y", dtype: "int64" }],
  nodes: [
    {
      op: "Loop",
      inputs: ["n", "", "n"],
      outputs: ["y"],
      attributes: { body: { ...body, inputs: [{ name: "i", dtype: "int64", shape: [] }, ...body.inputs] } },
    },
  ],
};

/** y = op(x, k), for a vector x of int64. */
export const withConstant = (op: string, k: number, inputs = ["x", "k"]): OnnxGraph => ({
  inputs: [{ name: "x", dtype: "int64", shape: [-1] }],
  outputs: [{ name: "y", dtype: "int64" }],
  nodes: [{ op, inputs, outputs: ["y"] }],
  initializers: [{ name: "k", dtype: "int64", shape: [], data: BigInt64Array.of(BigInt(k)) }],
});
