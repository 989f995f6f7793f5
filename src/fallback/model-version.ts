import type { CallContext } from "../ir/backend.js";
import type { InferRequest, InferResponse } from "../ir/call.js";
import { invalid, quote, quoteAll } from "../ir/error.js";
import type { Signature } from "../ir/signature.js";
import type { Tensor } from "../ir/tensor.js";
import type { NamedValue } from "../ir/value.js";
import { readNameMapping } from "./name-mapping.js";
import type { LoadedSession, RuntimeTensor, SessionSettings } from "./process/messages.js";
import { type Supervision, type Supervisor, supervise } from "./process/supervisor.js";
import type { VersionFiles } from "./repository/version-files.js";
import { cannotLoad } from "./runtime-error.js";
import { toRun } from "./to-run.js";

/** One load of one version's files. */
export interface ModelVersion extends Pick<Supervisor, "status" | "close"> {
  readonly files: VersionFiles;
  loaded(): LoadedSession;
  signature(): Signature;
  infer(request: InferRequest, context: CallContext): Promise<InferResponse>;
  /** Closes once the calls that it has taken are over. */
  drain(): Promise<void>;
}

export async function loadVersion(
  files: VersionFiles,
  session: Omit<SessionSettings, "path">,
  supervision: Omit<Supervision, "version">,
): Promise<ModelVersion> {
  const { version, models } = files;
  const [path] = models;
  if (path === undefined || models.length > 1)
    throw cannotLoad(`${files.folder} has ${path ? severalFiles(path) : "no ONNX file"}`);
  const supervisor = await supervise({ ...session, path }, { ...supervision, version });
  const loaded = (): LoadedSession => supervisor.loaded;
  const close = (): Promise<void> => supervisor.close();
  const names = await readNameMapping(files.mapping, loaded().signature, loaded().leftOut).catch(
    async (error: unknown) => {
      await close();
      throw error;
    },
  );
  for (const warning of warningsOf(loaded()))
    supervision.log.warn({ model: supervision.model, version }, `model ${supervision.model} ${warning}`);
  const signature = (): Signature => names.signature(loaded().signature);
  /** It settles once every call so far has, and holds none of their tensors. */
  let allEnded: Promise<void> = Promise.resolve();

  async function infer(request: InferRequest, context: CallContext): Promise<InferResponse> {
    const run = toRun(request, signature());
    const inputs = run.inputs.map((input) => ({ ...input, name: names.toModel("inputs", input.name) }));
    const outputs = run.outputs.map((name) => names.toModel("outputs", name));
    const call = supervisor.run({ ...run, inputs, outputs }, context);
    const earlier = allEnded;
    const afterEarlier = (): Promise<void> => earlier;
    allEnded = call.then(afterEarlier, afterEarlier);
    const results = await call;
    // An empty optional output is left out of the reply, but a reply with no outputs would pass for a broken one.
    if (results.length === 0)
      throw invalid(`the model gave no value for ${quoteAll(run.outputs)} on these inputs`);
    return {
      outputs: results.map((result) => toOutput({ ...result, name: names.toCaller("outputs", result.name) })),
      version,
    };
  }

  return {
    files,
    loaded,
    status: () => supervisor.status(),
    close,
    signature,
    infer,
    drain: () => allEnded.then(close),
  };
}

function severalFiles(example: string): string {
  return /\.ort$/i.test(example)
    ? "several .ort files and no model.ort"
    : "several ONNX files and no model.onnx";
}

function warningsOf({ leftOut, conversionError }: LoadedSession): string[] {
  const warnings = leftOut.map(
    ({ name, kind }) =>
      `is served without its output ${quote(name)}: it is ${kind}, which onnxruntime-node cannot carry`,
  );
  if (conversionError === undefined) return warnings;
  return [
    `is served without probability maps or inputs that have defaults, since no ONNX copy could be written: ${conversionError}`,
    ...warnings,
  ];
}

function toOutput({ name, dtype, shape, data }: RuntimeTensor): NamedValue<Tensor> {
  if (dtype !== "string") return { name, value: { kind: "tensor", dtype, shape, data } };
  return { name, value: { kind: "tensor", dtype, shape, data: data.map((text) => Buffer.from(text)) } };
}
