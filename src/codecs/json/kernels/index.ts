// AssemblyScript, which `npm run build` compiles to WebAssembly. ../kernel.ts is the other side.
export { countCommas, readFloat32, readFloat64, readIntegers, stoppedAt } from "./read";
export { TEXT, TEXT_BYTES, VALUES } from "./windows";
export { writeFloat32, writeFloat64, writeIntegers } from "./write";
