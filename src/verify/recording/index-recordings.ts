// Reads a folder once, a case at a time, and keeps of each only what finds it again.

import type { InferRequest } from "../../ir/call.js";
import type { ErrorCode } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import { isNull } from "../../ir/payload.js";
import { DEFAULT_SIGNATURE, type Signature } from "../../ir/signature.js";
import { pacer } from "../../ir/slices/in-slices.js";
import type { NamedValue } from "../../ir/value.js";
import { bindInputs } from "../../proxy/binding/bind-inputs.js";
import type { Log } from "../../support/log.js";
import { listCandidates, type StoredCase } from "../cases/read-cases.js";
import { gapFinder, stepOf } from "../cases/sequence-gaps.js";
import { deriveSignature, specOf, withDefaultOutputs } from "./derive-signature.js";
import { type Fingerprint, fileNamesOf, fingerprintsOf, keyOf } from "./fingerprint.js";
import { type CallParameter, parametersOf } from "./match-parameters.js";
import { pinCase } from "./pin-case.js";

export interface Recording {
  readonly stored: StoredCase;
  readonly call: Pick<InferRequest, "method" | "version" | "label" | "targets" | "path" | "sequence">;
  /** The name of the recording before it in its sequence. */
  readonly previous?: string;
  /** The version that was asked for, or else the one that answered. */
  readonly version: string;
  readonly parameters: readonly CallParameter[];
  readonly fileNames: readonly (string | undefined)[];
  readonly asked: readonly string[];
  readonly errorCode?: ErrorCode;
  /** Of its own values. */
  readonly specs: Signature;
  readonly prints: readonly Fingerprint[];
}

/** The recordings of one method of one model. */
export interface RecordedMethod {
  readonly signature: Signature;
  /** The server refused every call of it and answered other methods, so nothing shows that the model has it. */
  readonly isRefused: boolean;
  readonly all: readonly Recording[];
  /** By `keyOf`, each in the order of their names. */
  readonly byInputs: ReadonlyMap<string, readonly Recording[]>;
  /** A recording's inputs under the signature, as a live call's arrive. */
  inputsOf(recording: Recording): Promise<readonly NamedValue[]>;
}

/** By method. */
export type RecordedModel = ReadonlyMap<string, RecordedMethod>;

export async function indexRecordings(
  dir: string,
  limits: Limits,
  log: Log,
): Promise<Map<string, RecordedModel>> {
  const { cases, skipped, gaps } = await listCandidates(dir, limits);
  const warnOf = (reason: string): void =>
    log.warn({ dir, reason }, "a file among the recordings is skipped");
  for (const reason of skipped) warnOf(reason);

  let caseCount = 0;
  const grouped = new Map<string, Map<string, Recording[]>>();
  const isAfterGap = gapFinder(gaps);
  const lastSteps = new Map<string, string>();
  const pace = pacer();
  for (const stored of cases) {
    await pace();
    const loaded = await stored
      .load()
      .catch((error: unknown) => stored.whySkipped() ?? Promise.reject(error));
    if (typeof loaded === "string") {
      warnOf(loaded);
      continue;
    }
    caseCount++;
    const { request, expected } = loaded;
    const { sequence } = request;
    const step = stepOf(request, sequence && { id: String(sequence.id) });
    if (step && isAfterGap(stored.name, step)) continue;
    const { model, method = DEFAULT_SIGNATURE, version, label, targets, inputs, outputs = [] } = request;
    const response = "response" in expected ? expected.response : undefined;
    const methods = grouped.get(model) ?? new Map<string, Recording[]>();
    grouped.set(model, methods);
    append(methods, method, {
      stored: pinCase(stored, loaded),
      call: { method: request.method, version, label, targets, path: request.path, sequence },
      previous: step && !step.isStart ? lastSteps.get(step.key) : undefined,
      version: version ?? response?.version ?? "1",
      parameters: parametersOf(request),
      fileNames: fileNamesOf(inputs),
      asked: outputs.map(({ name }) => name),
      errorCode: "error" in expected ? expected.error.code : undefined,
      specs: {
        inputs: inputs.map(specOf),
        outputs: response?.outputs.map(specOf) ?? [],
        // A lone tensor needs no key, but a null in its place is a document, which does.
        keyedInputs: request.keyed || inputs.some(({ name, value }) => name !== "" && isNull(value)),
        keyedOutputs: response?.keyed,
      },
      prints: fingerprintsOf(inputs),
    });
    if (step) lastSteps.set(step.key, stored.name);
  }

  if (caseCount === 0) throw new Error(`${dir} holds no recordings; "serve --record" makes them`);

  const models = new Map<string, RecordedModel>();
  for (const [model, methods] of grouped) {
    const indexed = new Map<string, RecordedMethod>();
    const answered = [...methods.values()].filter(hasAnswer);
    for (const names of areOneMethod(methods)
      ? [[...methods.keys()]]
      : [...methods.keys()].map((name) => [name])) {
      const recordings = names.flatMap((name) => methods.get(name) ?? []);
      const isRefused = answered.length > 0 && !hasAnswer(recordings);
      // A call of a method that is not listed is bound to the model's only signature.
      const signature = signatureOf(isRefused && answered.length === 1 ? answered.flat() : recordings);
      const method = { ...(await indexMethod(recordings, signature, limits, log)), isRefused };
      for (const name of names) indexed.set(name, method);
    }
    models.set(model, indexed);
  }
  return models;
}

function hasAnswer(recordings: readonly Recording[]): boolean {
  return recordings.some(({ errorCode }) => !errorCode);
}

function signatureOf(recordings: readonly Recording[]): Signature {
  // A refused call may have been refused for its names or dtypes.
  const answered = recordings.filter(({ errorCode }) => !errorCode);
  const signature = deriveSignature((answered.length > 0 ? answered : recordings).map(({ specs }) => specs));
  const plain = answered.filter(({ asked }) => asked.length === 0).map(({ specs }) => specs);
  return withDefaultOutputs(signature, plain);
}

/** A MindSpore caller names the method that a KServe caller cannot. They mean the same one if the tensors agree. */
function areOneMethod(methods: ReadonlyMap<string, readonly Recording[]>): boolean {
  if (methods.size !== 2 || !methods.has(DEFAULT_SIGNATURE)) return false;
  const outlineOf = ({ inputs, outputs }: Signature): string =>
    [
      inputs.length,
      inputs.filter(({ dtype = "string" }) => dtype === "string").length,
      outputs.length,
    ].join();
  const apart = [...methods.values()];
  return new Set([...apart, apart.flat()].map((each) => outlineOf(signatureOf(each)))).size === 1;
}

async function indexMethod(
  recordings: readonly Recording[],
  signature: Signature,
  limits: Limits,
  log: Log,
): Promise<Omit<RecordedMethod, "isRefused">> {
  async function inputsOf({ stored, errorCode }: Recording): Promise<readonly NamedValue[]> {
    const { inputs } = (await stored.load()).request;
    try {
      return bindInputs(inputs, signature.inputs, { cast: "round", limits, keepsImages: true });
    } catch (error) {
      const fields = { file: stored.file, reason: (error as Error).message };
      if (!errorCode)
        log.warn(fields, "a recording does not fit the signature of the others, so no call can reach it");
      return inputs;
    }
  }

  const isBound = ({ specs }: Recording): boolean =>
    specs.inputs.every(({ name, dtype, kind }) =>
      signature.inputs.some((spec) => spec.name === name && spec.dtype === dtype && spec.kind === kind),
    );
  const all: Recording[] = [];
  const byInputs = new Map<string, Recording[]>();
  for (const each of recordings) {
    const recording = isBound(each) ? each : { ...each, prints: fingerprintsOf(await inputsOf(each)) };
    all.push(recording);
    append(byInputs, keyOf(recording.prints, recording.call.targets), recording);
  }
  return { signature, all, byInputs, inputsOf };
}

function append<T>(lists: Map<string, T[]>, key: string, item: T): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}
