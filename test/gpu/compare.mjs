// Runs one model on the CPU and on each GPU provider that loads, and compares results and times.
import { mkdtempSync, readdirSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadModel } from "../../dist/fallback/load-model.js";
import { layeredModel, randomFloats, WIDTH } from "./layered-model.mjs";

const PROVIDERS = ["cuda", "tensorrt", "webgpu"];
const ROWS = 512;
const WARM_UP_CALLS = 3;
const TIMED_CALLS = 15;
/** Of the largest output. NVIDIA's providers multiply in TF32, which keeps 10 bits of a float32's 23. */
const TOLERANCE = 0.01;
/** Of NVIDIA, of the kernel's other GPU drivers, and of WSL. */
const GPU_DEVICE_FILE = /^\/dev\/(nvidia\d|dri\/|dxg)/;

// Vulkan's loader would otherwise offer drivers that run on the CPU.
process.env.VK_LOADER_DRIVERS_DISABLE ??= "*lvp*,*swiftshader*";

const folder = mkdtempSync(join(tmpdir(), "tensorferry-gpu-"));
process.once("exit", () => rmSync(folder, { recursive: true }));
const path = join(folder, "model.onnx");
writeFileSync(path, layeredModel());
const x = { kind: "tensor", dtype: "float32", shape: [ROWS, WIDTH], data: randomFloats(ROWS * WIDTH, 1, 1) };

function holdsGpu(pid) {
  const files = `/proc/${pid}/fd`;
  return readdirSync(files).some((fd) => GPU_DEVICE_FILE.test(readlinkSync(join(files, fd))));
}

/** Gives `unavailable` if the provider does not load. A failed call rejects. */
async function measure(device) {
  let pid;
  const log = {
    debug() {},
    info: ({ childPid }) => (pid ??= childPid),
    warn: console.error,
    error: console.error,
  };
  const model = await loadModel({ name: "layers", path, device, log }).catch((error) => error);
  if (model instanceof Error) return { unavailable: model.message };
  try {
    const context = { signal: new AbortController().signal, headers: {} };
    const timesMs = [];
    let reply;
    while (timesMs.length < WARM_UP_CALLS + TIMED_CALLS) {
      const startMs = performance.now();
      reply = await model.infer({ model: "layers", inputs: [{ name: "x", value: x }] }, context);
      timesMs.push(performance.now() - startMs);
    }
    if (device !== "cpu" && !holdsGpu(pid)) return { unavailable: "it runs in software, with no GPU open" };
    const values = new Float32Array(Uint8Array.from(reply.outputs[0].value.data).buffer);
    return { values, medianMs: timesMs.slice(WARM_UP_CALLS).sort((a, b) => a - b)[TIMED_CALLS >> 1] };
  } finally {
    await model.close();
  }
}

/** NaN if any value is missing or NaN. */
function relativeError(actual, expected) {
  const largest = (measureAt) =>
    expected.reduce((most, value, at) => Math.max(most, Math.abs(measureAt(value, at))), 0);
  return largest((value, at) => value - actual[at]) / largest((value) => value);
}

const cpu = await measure("cpu");
if (cpu.unavailable) throw new Error(cpu.unavailable);
console.log(`cpu: ${cpu.medianMs.toFixed(1)} ms a call`);
const verdicts = [];
for (const provider of PROVIDERS) {
  const { unavailable, values, medianMs } = await measure(provider);
  if (unavailable) {
    console.log(`${provider}: not checked: ${unavailable}`);
    continue;
  }
  const error = relativeError(values, cpu.values);
  const agrees = values.length === cpu.values.length && error <= TOLERANCE;
  verdicts.push(agrees);
  console.log(
    `${provider}: ${agrees ? "agrees with" : "DIFFERS from"} the CPU (error ${error.toExponential(1)}, limit ${TOLERANCE}); ` +
      `${medianMs.toFixed(1)} ms a call, ${(cpu.medianMs / medianMs).toFixed(2)} times the CPU's speed`,
  );
}
if (verdicts.length === 0) console.error("No GPU is available, so nothing was checked.");
process.exitCode = verdicts.length > 0 && verdicts.every(Boolean) ? 0 : 1;
