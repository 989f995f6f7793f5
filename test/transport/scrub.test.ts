import { expect, it } from "vitest";
import { scrub } from "../../src/transport/upstream-error.js";

it.each([
  [
    'Traceback (most recent call last):\n  File "/app/service.py", line 12, in predict\n    return model(x)\n           ^^^^^^^^\n  File "<string>", line 1, in <module>\nValueError: bad shape',
    "ValueError: bad shape",
  ],
  ["TypeError: no\n    at run (/srv/index.js:3:9)\n    at main (node:internal/main:1:2)", "TypeError: no"],
  ["cannot open /models/m/1/weights.bin: denied", "cannot open [path]: denied"],
  ["No such file or directory: '/nas/labels.txt'", "No such file or directory: '[path]'"],
  ["cannot open C:\\models\\m.bin", "cannot open [path]"],
  ["tensorflow/core/kernels/matmul_op.cc:42 failed", "[path]:42 failed"],
])("scrub takes stack frames and paths out of %j", (text, clean) => {
  expect(scrub(text)).toBe(clean);
});

it.each([
  "node /encoder/layer.0/Add failed",
  "input '/model/embed/Gather_output_0' has rank 3",
  "dense/BiasAdd:0 is not fed",
  "node /model/encoder.layers/Add and /fc/proj.weight",
  "no route /v2/models/m/infer",
])("scrub leaves %j", (text) => {
  expect(scrub(text)).toBe(text);
});
