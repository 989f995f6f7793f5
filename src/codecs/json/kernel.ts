// Loads the WebAssembly that kernels/ compiles to. Addresses are offsets into `memory`.
import { readFileSync } from "node:fs";
import { doubleText } from "./double-text.js";
import { powerOfTen } from "./powers-of-ten.js";

export type ReadRun = (
  from: number,
  rowLeft: number,
  rowLength: number,
  width: number,
  signed: boolean,
) => number;
export type WriteRun = (
  count: number,
  rowLeft: number,
  rowLength: number,
  width: number,
  signed: boolean,
) => number;

interface Functions {
  endText(length: number): void;
  readonly readFloat32: ReadRun;
  readonly readFloat64: ReadRun;
  readonly readIntegers: ReadRun;
  stoppedAt(): number;
  countCommas(length: number): number;
  readonly writeFloat32: WriteRun;
  readonly writeFloat64: WriteRun;
  readonly writeIntegers: WriteRun;
}

export interface Kernel {
  readonly functions: Functions;
  readonly memory: Buffer;
  readonly textAt: number;
  readonly textBytes: number;
  readonly valuesAt: number;
}

type Exports = Functions &
  Record<"TEXT" | "TEXT_BYTES" | "VALUES", { value: number }> & { memory: { buffer: ArrayBuffer } };

// TypeScript declares this global only among those of a browser.
declare const WebAssembly: {
  Module: new (code: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: Exports };
};

/** The same file from src/ and from dist/. */
const CODE = new URL("../../../dist/json-kernels.wasm", import.meta.url);

let loaded: Kernel | undefined;

/** There is one, made on first use, so what a caller leaves in its memory lasts only until the caller yields. */
export function kernel(): Kernel {
  loaded ??= load();
  return loaded;
}

function load(): Kernel {
  const printDouble = (at: number, value: number): number =>
    at + memory.write(doubleText(value), at, "latin1");
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(CODE)), {
    host: { powerOfTen, printDouble },
  });
  const memory: Buffer = Buffer.from(exports.memory.buffer);
  return {
    functions: exports,
    memory,
    textAt: exports.TEXT.value,
    textBytes: exports.TEXT_BYTES.value,
    valuesAt: exports.VALUES.value,
  };
}
