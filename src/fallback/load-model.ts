import { access, constants, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { getSystemErrorMap } from "node:util";
import type { Endpoint } from "../ir/backend.js";
import type { ModelRef } from "../ir/call.js";
import { FerryError, quote, toFerryError } from "../ir/error.js";
import type { Log } from "../ir/log.js";
import { soleSignature } from "../ir/signature.js";
import type { Tensor } from "../ir/tensor.js";
import type { NamedValue } from "../ir/value.js";
import type { Device, RuntimeTensor } from "./messages.js";
import { cannotLoad } from "./runtime-error.js";
import { supervise } from "./supervisor.js";
import { toRun } from "./to-run.js";

const VERSION = "1";

export interface ModelOptions {
  readonly name: string;
  readonly path: string;
  readonly device: Device;
  readonly pollMs?: number;
  readonly log: Log;
}

export interface EmbeddedModel extends Endpoint {
  /** The execution provider that the model was loaded on. */
  readonly provider: string;
  /** Looks at the model's files now, and resolves when what it found is loaded. */
  rescan(): Promise<void>;
}

/** Serves one ONNX file from a process of its own. Rejects with a FerryError whose message is one line. */
export async function loadModel({ name, path, device, log }: ModelOptions): Promise<EmbeddedModel> {
  const supervisor = await readableFile(path)
    .then((file) => supervise(name, { path: file, device }, log))
    .catch((error: unknown) => {
      const { code, message, cause } = toFerryError(error);
      throw new FerryError(code, `cannot load model ${quote(name)}: ${message}`, { fault: "sidecar", cause });
    });

  function checkVersion({ version = VERSION }: ModelRef): void {
    if (version === VERSION) return;
    throw new FerryError(
      "NOT_FOUND",
      `model ${quote(name)} has no version ${quote(version)}; it has version ${VERSION}`,
    );
  }

  return {
    provider: supervisor.loaded().provider,
    carries: new Set(["versions"]),
    async infer(request, { signal }): ReturnType<Endpoint["infer"]> {
      checkVersion(request);
      const outputs = await supervisor.run(toRun(request, supervisor.loaded().signature), signal);
      return { outputs: outputs.map(toOutput), version: VERSION };
    },
    async describe(ref): ReturnType<Endpoint["describe"]> {
      checkVersion(ref);
      const signatures = soleSignature(supervisor.loaded().signature);
      return { signatures, version: VERSION, versions: [VERSION], platform: "onnxruntime_onnx" };
    },
    async status(ref): ReturnType<Endpoint["status"]> {
      checkVersion(ref);
      return { versions: [{ version: VERSION, state: supervisor.state() }] };
    },
    list: async () => [name],
    rescan: async () => {},
    close: supervisor.close,
  };
}

/** Gives the absolute path, which a restart finds whatever the working directory is by then. */
async function readableFile(path: string): Promise<string> {
  const file = resolve(path);
  const stats = await access(file, constants.R_OK)
    .then(() => stat(file))
    .catch(({ errno = 0, message }: NodeJS.ErrnoException) => {
      throw cannotLoad(`cannot read ${file}: ${getSystemErrorMap().get(errno)?.[1] ?? message}`);
    });
  if (!stats.isFile()) throw cannotLoad(`${file} is not a file; give the path of an ONNX file`);
  return file;
}

function toOutput({ name, dtype, shape, data }: RuntimeTensor): NamedValue<Tensor> {
  if (dtype !== "string") return { name, value: { kind: "tensor", dtype, shape, data } };
  return { name, value: { kind: "tensor", dtype, shape, data: data.map((text) => Buffer.from(text)) } };
}
