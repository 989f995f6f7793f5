import fc from "fast-check";
import { expect, test } from "vitest";
import { Schema } from "../../../src/codecs/protobuf/schema.js";
import { check, damaged, refusal, unlessRefused } from "../arbitraries.js";

const codec = new Schema("kserve/grpc_service.proto").message("inference.InferTensorContents");
// fp32_contents is field 6 and int_contents field 2: one unpacked 1.0, then a packed 1 and 300.
const MESSAGE = Buffer.from("350000803f" + "120301ac02", "hex");

test("a cut message is refused by its type's name", () => {
  expect(Buffer.concat(codec.decode(MESSAGE).fp32_contents).readFloatLE()).toBe(1);
  expect(refusal(() => codec.decode(MESSAGE.subarray(0, -1))).message).toMatch(
    /not a valid inference.InferTensorContents/,
  );
});

test("a damaged message is refused, or gives runs of bytes", () => {
  check(
    fc.property(damaged(fc.constant(MESSAGE)), (bytes) => {
      const message = unlessRefused(() => codec.decode(bytes));
      for (const run of message ? [...message.fp32_contents, ...message.int_contents] : [])
        expect(run).toBeInstanceOf(Uint8Array);
    }),
    1000,
  );
});
