// Compiles the JSON kernels from AssemblyScript to WebAssembly.
import asc from "assemblyscript/asc";
import binaryen from "assemblyscript/binaryen";

// Node 20 inlines no WebAssembly, and the language's own `@inline` is syntax that Biome cannot read.
const inlineAll = {
  afterCompile(module) {
    binaryen.setAlwaysInlineMaxSize(10_000);
    module.runPasses(["inlining"]);
  },
};

const { error } = await asc.main(
  "src/codecs/json/kernels/index.ts -o dist/json-kernels.wasm -O3 --runtime stub --enable simd".split(" "),
  { stderr: process.stderr, transforms: [inlineAll] },
);
if (error) throw error;
