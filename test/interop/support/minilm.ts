import { join } from "node:path";
import { cached } from "./environments.js";
import { runPython } from "./process.js";

/** The ONNX file of Xenova/all-MiniLM-L6-v2. Its tokenizer.json is one folder up. */
export async function minilmPath() {
  const folder = await cached("all-MiniLM-L6-v2", (target) =>
    runPython("tools", "support/download_minilm.py", target),
  );
  return join(folder, "onnx", "model.onnx");
}
