import fc from "fast-check";
import { expect } from "vitest";
import { WIDTH } from "../../src/ir/dtype.js";
import { FerryError } from "../../src/ir/error.js";

export const check = (property, numRuns = 200) => fc.assert(property, { seed: 20240611, numRuns });

export const shapes = fc.array(fc.integer({ min: 0, max: 4 }), { maxLength: 4 });

/** Any bit patterns, leaning toward the bytes that make extremes, at any alignment. */
export function dataOf(dtype, count) {
  const byte = dtype === "bool" ? fc.nat(1) : fc.oneof(fc.nat(255), fc.constantFrom(0, 0x7f, 0x80, 0xff));
  const length = count * WIDTH[dtype];
  return fc
    .tuple(fc.array(byte, { minLength: length, maxLength: length }), fc.nat(7))
    .map(([bytes, offset]) => new Uint8Array([...new Array(offset).fill(0), ...bytes]).subarray(offset));
}

export function tensorsOf(dtype, shapeChoices = shapes) {
  return shapeChoices.chain((shape) => {
    const count = shape.reduce((a, b) => a * b, 1);
    const text = fc.string({
      unit: fc.oneof(
        fc.constantFrom(...'"\\\0\n[]{}:,'),
        fc.string({ unit: "binary", minLength: 1, maxLength: 1 }),
      ),
    });
    const data =
      dtype === "string"
        ? fc.array(
            text.map((s) => Buffer.from(s)),
            { minLength: count, maxLength: count },
          )
        : dataOf(dtype, count);
    return data.map((data) => ({ kind: "tensor", dtype, shape, data }));
  });
}

/** One of the messages, with bytes replaced, inserted or removed, or cut short. */
export function damaged(messages, bytes = fc.nat(255)) {
  const edit = fc.tuple(fc.nat(), fc.nat(1), fc.array(bytes, { maxLength: 2 }));
  return fc
    .tuple(messages, fc.array(edit, { maxLength: 3 }), fc.option(fc.nat(), { freq: 2 }))
    .map(([message, edits, cut]) => {
      const result = [...message];
      for (const [at, removed, added] of edits) result.splice(at % (result.length + 1), removed, ...added);
      return Buffer.from(cut === null ? result : result.slice(0, cut % (result.length + 1)));
    });
}

/** The FerryError that `run` must throw. */
export function refusal(run) {
  try {
    run();
  } catch (error) {
    expect(error).toBeInstanceOf(FerryError);
    return error;
  }
  throw new Error("nothing was refused");
}

/** What `run` gives, or undefined when it refuses its input. Any other throw fails the test. */
export function unlessRefused(run) {
  try {
    return run();
  } catch (error) {
    if (error instanceof FerryError && error.code === "INVALID_ARGUMENT") return undefined;
    throw error;
  }
}
