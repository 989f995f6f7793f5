// A model inside its own process.
import { bytesOf, viewAs } from "../ir/bytes.js";
import { ARRAY_CLASS } from "../ir/elements.js";
import { FerryError, tensorLabel } from "../ir/error.js";
import type { TensorSpec } from "../ir/signature.js";
import { type BindingSession, type BindingTensor, loadBinding, type ValueMetadata } from "./binding.js";
import type { LoadedSession, Provider, Run, RuntimeTensor, SessionSettings } from "./messages.js";
import { cannotLoad, modelError, plainText, runError } from "./runtime-error.js";

const LOG_FATAL_ONLY = 4;
/** Node's channel between processes breaks on a message of 2 GiB. */
const MAX_OUTPUT_BYTES = 2_000_000_000;

export interface Session {
  readonly loaded: LoadedSession;
  run(run: Run): Promise<RuntimeTensor[]>;
}

export async function openSession(settings: SessionSettings): Promise<Session> {
  const { session, ...choice } = await createOnDevice(settings);
  const toSpecs = (values: readonly ValueMetadata[]): TensorSpec[] =>
    values.map((value) => toSpec(settings.path, value));
  const signature = { inputs: toSpecs(session.inputMetadata), outputs: toSpecs(session.outputMetadata) };
  return { loaded: { ...choice, signature }, run: (run) => runSession(session, run) };
}

/** Given a list of providers, onnxruntime fails if any one is missing, so each is tried alone. */
async function createOnDevice({
  path,
  device,
}: SessionSettings): Promise<Omit<LoadedSession, "signature"> & { session: BindingSession }> {
  const { env, InferenceSession } = loadBinding();
  env.logLevel = "fatal";
  const create = (provider: Provider): Promise<BindingSession> =>
    InferenceSession.create(path, { executionProviders: [provider], logSeverityLevel: LOG_FATAL_ONLY });
  const provider = device === "auto" ? "cuda" : device;
  try {
    return { provider, session: await create(provider) };
  } catch (error) {
    if (provider === "cpu") throw modelError(path, error);
    // The CPU also tells whether the file or the device is to blame.
    const session = await create("cpu").catch((cpuError: unknown) =>
      Promise.reject(modelError(path, cpuError)),
    );
    if (device === "auto") return { provider: "cpu", session, cudaError: plainText(error) };
    throw cannotLoad(`device "${device}" is not available (${plainText(error)}); use "cpu" or "auto"`);
  }
}

function toSpec(path: string, value: ValueMetadata): TensorSpec {
  const { name } = value;
  if (!value.isTensor || value.type === "int4" || value.type === "uint4") {
    const what = value.isTensor ? value.type : "a sequence, map or optional value";
    throw cannotLoad(`${tensorLabel(name)} of ${path} is ${what}, which onnxruntime-node cannot carry`);
  }
  // The binding reports a scalar and an unknown rank alike.
  if (value.shape.length === 0) return { name, dtype: value.type };
  return { name, dtype: value.type, shape: value.shape.map((dim) => (typeof dim === "number" ? dim : -1)) };
}

async function runSession(session: BindingSession, { inputs, outputs }: Run): Promise<RuntimeTensor[]> {
  const feeds = Object.fromEntries(inputs.map((input) => [input.name, toFeed(input)]));
  const results = await session
    .run(feeds, outputs)
    .catch((error: unknown) => Promise.reject(runError(error)));
  const tensors = Object.entries(results).map(([name, result]) => fromResult(name, result));
  const totalBytes = tensors.reduce((sum, tensor) => sum + sizeBytes(tensor), 0);
  if (totalBytes <= MAX_OUTPUT_BYTES) return tensors;
  throw new FerryError(
    "RESOURCE_EXHAUSTED",
    `the outputs have ${totalBytes} bytes; the embedded runtime returns at most ${MAX_OUTPUT_BYTES}`,
  );
}

/** A plain object: the binding's Tensor class turns float16 into a Float16Array on Node 24, which it then cannot read. */
function toFeed({ dtype, shape, data }: RuntimeTensor): BindingTensor {
  return {
    type: dtype,
    dims: shape,
    data: dtype === "string" ? data : viewAs(ARRAY_CLASS[dtype], data),
    location: "cpu",
  };
}

function fromResult(name: string, { type, dims, data }: BindingTensor): RuntimeTensor {
  return type === "string"
    ? { name, dtype: type, shape: dims, data: data as string[] }
    : { name, dtype: type, shape: dims, data: bytesOf(data as ArrayBufferView) };
}

function sizeBytes({ dtype, data }: RuntimeTensor): number {
  // A string crosses the channel with up to two bytes a character.
  return dtype === "string" ? data.reduce((sum, text) => sum + 2 * text.length, 0) : data.length;
}
