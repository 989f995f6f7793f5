import { expect, test } from "vitest";
import { NUMERIC_DTYPES, WIDTH } from "../../src/ir/dtype.js";
import { elementCount, stringTensor, type Tensor } from "../../src/ir/tensor.js";
import { identityModel } from "../support/onnx.js";
import { call, context, load, tensor } from "./harness.js";

const floats = (...shape: number[]) => tensor("float32", shape, new Float32Array(elementCount(shape)));
const strings = (...values: (string | number[])[]) =>
  stringTensor(
    "",
    [values.length],
    values.map((value) => Buffer.from(value)),
  );

test("every dtype passes bit for bit: scalar, empty and unaligned", async () => {
  const dtypes = NUMERIC_DTYPES.filter((dtype) => dtype !== "bfloat16");
  const { model } = await load(identityModel(...dtypes.map((dtype) => ({ name: dtype, dtype }))));
  for (const shape of [[], [0, 3], [2, 128]]) {
    const inputs = dtypes.map((dtype) => {
      const bytes = Uint8Array.from({ length: 1 + elementCount(shape) * WIDTH[dtype] }, (_, i) =>
        dtype === "bool" ? i % 2 : 256 - i,
      );
      return { name: dtype, value: tensor(dtype, shape, bytes.subarray(1)) };
    });
    const { outputs } = await model.infer({ model: "m", inputs }, context);
    expect(outputs).toEqual(inputs.map(({ name, value }) => ({ name: `${name}_out`, value })));
  }
});

test("a 6 MB tensor passes", async () => {
  const { model } = await load(identityModel({ name: "x", dtype: "int32" }));
  const x = tensor(
    "int32",
    [1_500_000],
    new Int32Array(1_500_000).map((_, i) => i),
  );
  const { outputs } = await model.infer(call({ x }), context);
  expect(Buffer.compare((outputs[0].value as typeof x).data, x.data)).toBe(0);
});

test("text passes, and bytes that the binding would alter are refused", async () => {
  const { model } = await load(identityModel({ name: "x", dtype: "string" }));
  const x = strings("", "\ufeffé😀", "\ufffd");
  expect((await model.infer(call({ x }), context)).outputs).toEqual([{ name: "x_out", value: x }]);
  await expect(model.infer(call({ x: strings("a", "a\0b") }), context)).rejects.toThrow(
    'tensor "x" has a NUL byte in the string at position 1',
  );
  await expect(model.infer(call({ x: strings([0xff]) }), context)).rejects.toThrow(
    'tensor "x" has invalid UTF-8 in the string at position 0',
  );
});

test.each([
  ["__proto__", "constructor"],
  ["constructor", "__proto__"],
])("input %s and output %s work, and only what is requested comes back", async (name, output) => {
  const { model } = await load(
    identityModel({ name, dtype: "float32", output }, { name: "x", dtype: "float32" }),
  );
  const request = {
    ...call({ [name]: floats(1), x: floats(2) }),
    outputs: [{ name: output }, { name: output }],
  };
  expect((await model.infer(request, context)).outputs).toEqual([{ name: output, value: floats(1) }]);
});

test("a call that does not fit gets the expected and the actual", async () => {
  const { model } = await load(identityModel({ name: "x", dtype: "float32", shape: ["N", 2] }));
  const good = call({ x: floats(1, 2) });
  for (const [request, message] of [
    [call({ y: floats(1, 2) }), 'the model has no input "y"; it has "x"'],
    [call({}), 'input "x" is missing; the call has none'],
    [{ ...good, inputs: [...good.inputs, ...good.inputs] }, 'input "x" is given twice'],
    [{ ...good, outputs: [{ name: "z" }] }, 'the model has no output "z"; it has "x_out"'],
    [
      call({ x: tensor("bfloat16", [1, 2], new Uint16Array(2)) }),
      'tensor "x" is bfloat16, but float32 is expected',
    ],
    [call({ x: floats(1, 3) }), 'tensor "x" has shape [1,3], but [-1,2] is expected'],
    [call({ x: floats(2) }), 'tensor "x" has shape [2], but [-1,2] is expected'],
  ] as const) {
    await expect(model.infer(request, context)).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      fault: "caller",
      message,
    });
  }
});

const int64 = (...values: bigint[]) => tensor("int64", [values.length], BigInt64Array.from(values));

test.each<[string, Tensor, string, string]>([
  [
    "Add",
    floats(3),
    "INVALID_ARGUMENT",
    "Attempting to broadcast an axis by a dimension other than 1. 2 by 3",
  ],
  [
    "MatMul",
    floats(3),
    "INVALID_ARGUMENT",
    "MatMul dimension mismatch. Left vector K (2) != right vector K (3)",
  ],
  [
    "Reshape",
    int64(7n),
    "INVALID_ARGUMENT",
    "The input tensor cannot be reshaped to the requested shape. Input shape:{2}, requested shape:{7}",
  ],
  [
    "Gather",
    int64(7n),
    "INVALID_ARGUMENT",
    "indices element out of data bounds, idx=7 must be within the inclusive range [-2,1]",
  ],
  [
    "Expand",
    int64(2n ** 49n, 2n),
    "RESOURCE_EXHAUSTED",
    `Failed to allocate memory for requested buffer of size ${2 ** 52}`,
  ],
])("a failure in %s reaches the caller without C++ in it", async (op, b, code, text) => {
  const { model } = await load({
    inputs: [
      { name: "a", dtype: "float32" },
      { name: "b", dtype: b.dtype },
    ],
    outputs: [{ name: "y", dtype: "float32" }],
    nodes: [{ op, inputs: ["a", "b"], outputs: ["y"] }],
  });
  await expect(model.infer(call({ a: floats(2), b }), context)).rejects.toMatchObject({
    code,
    message: `the model failed: ${op} node: ${text}`,
  });
});
