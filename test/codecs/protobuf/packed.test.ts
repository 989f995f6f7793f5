import fc from "fast-check";
import protobuf from "protobufjs";
import { describe, expect, test } from "vitest";
import { packArray, packedCount, unpackArray } from "../../../src/codecs/protobuf/packed-array.js";
import { keepArraysPacked } from "../../../src/codecs/protobuf/packed-fields.js";
import { viewAs } from "../../../src/ir/bytes.js";
import { ARRAY_CLASS } from "../../../src/ir/elements.js";
import { check, damaged, dataOf, refusal, unlessRefused } from "../arbitraries.js";

const FIELD_TYPES = {
  bool: "bool",
  int8: "int32",
  int16: "int32",
  int32: "int32",
  int64: "int64",
  uint8: "uint32",
  uint16: "uint32",
  uint32: "uint32",
  uint64: "uint64",
  float16: "int32",
  bfloat16: "int32",
  float32: "float",
  float64: "double",
};

function rootFor(fieldType, packed) {
  return protobuf.parse(`syntax = "proto3";
    message Data { string name = 1; repeated ${fieldType} values = 2 [packed = ${packed}]; repeated int32 shape = 3; }
    message Call { Data data = 1; map<string, Data> named = 2; }`).root;
}

function typesFor(fieldType) {
  const fast = rootFor(fieldType, true);
  keepArraysPacked(fast);
  const [ours, packed, unpacked] = [fast, rootFor(fieldType, true), rootFor(fieldType, false)].map((root) =>
    root.lookupType("Data"),
  );
  return { ours, packed, unpacked, call: fast.lookupType("Call") };
}

const wrap = (id, bytes) =>
  protobuf.Writer.create()
    .uint32((id << 3) | 2)
    .bytes(bytes)
    .finish();

describe.each(Object.entries(FIELD_TYPES))("%s in a %s field", (dtype, fieldType) => {
  const { ours, packed, unpacked, call } = typesFor(fieldType);
  const arrays = fc.nat(8).chain((count) => dataOf(dtype, count));
  const canonical = (value) =>
    typeof value === "object" || typeof value === "bigint"
      ? String(value)
      : dtype === "bool"
        ? Boolean(value)
        : value;
  const listOf = (data) => Array.from(viewAs(ARRAY_CLASS[dtype], data), canonical);
  const encode = (type, data) =>
    type.encode(type.fromObject({ name: "n", values: listOf(data), shape: [1] })).finish();
  const runs = fc.array(fc.tuple(fc.constantFrom(packed, unpacked), arrays), { maxLength: 4 });

  test("protobufjs reads what is packed here", () => {
    check(
      fc.property(arrays, (data) => {
        const bytes = ours.encode({ values: packArray({ dtype, data }) }).finish();
        expect(packed.decode(bytes).values.map(canonical)).toEqual(listOf(data));
      }),
      60,
    );
  });

  test("packed, unpacked and mixed runs read in order, also nested, merged and in a map", () => {
    check(
      fc.property(runs, (parts) => {
        const encoded = parts.map(([type, data]) => encode(type, data));
        const whole = Buffer.concat(encoded);
        const expected = parts.flatMap(([, data]) => listOf(data));
        const messages = [
          ours.decode(whole),
          call.decode(Buffer.concat([wrap(1, Buffer.alloc(0)), ...encoded.map((bytes) => wrap(1, bytes))]))
            .data,
          call.decode(wrap(2, Buffer.concat([wrap(1, Buffer.from("k")), wrap(2, whole)]))).named.k,
        ];
        for (const { values, shape } of messages) {
          expect(listOf(unpackArray("x", values, dtype))).toEqual(expected);
          expect([packedCount(values, dtype), shape.length]).toEqual([expected.length, parts.length]);
        }
      }),
      60,
    );
  });

  test("a damaged message is refused, or reads as protobufjs reads it", () => {
    const messages = runs.map((parts) => Buffer.concat(parts.map(([type, data]) => encode(type, data))));
    const decoded = (type, bytes) => {
      try {
        return type.decode(bytes).values;
      } catch {
        return undefined;
      }
    };
    check(
      fc.property(damaged(messages), (bytes) => {
        const values = decoded(ours, bytes);
        const data = values && unlessRefused(() => unpackArray("x", values, dtype));
        if (data) expect(listOf(data)).toEqual(decoded(packed, bytes)?.map(canonical));
      }),
    );
  });
});

test.each([
  ["int8", [0x80, 0x01], "128 at position 0 is outside -128 to 127"],
  ["float16", [0, 0x80, 0x80, 0x04], "65536 at position 1 is outside 0 to 65535"],
  ["int32", [0x80], "ends in the middle of a value"],
  ["float32", [0, 0, 0], "ends in the middle of a value"],
  ["int64", [...new Array(10).fill(0x80), 0], "more than 10 bytes"],
])("%s from %j is refused", (dtype, bytes, cause) => {
  const { message } = refusal(() => unpackArray("x", [Uint8Array.from(bytes)], dtype));
  expect(message).toContain('tensor "x"');
  expect(message).toContain(cause);
});

test("an element of the wrong wire type is an error, not a skipped field", () => {
  expect(() => typesFor("float").ours.decode(Buffer.from([2 << 3, 1]))).toThrow("values has wire type 0");
});
