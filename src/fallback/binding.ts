// The part of onnxruntime-node in use. It is optional, so the build must not need its own declarations.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import type { DType } from "../ir/dtype.js";
import type { Shape } from "../ir/tensor.js";
import { installCommand } from "./install-command.js";
import { cannotLoad, plainText } from "./runtime-error.js";

export interface BindingTensor {
  readonly type: DType;
  readonly dims: Shape;
  readonly data: ArrayBufferView | readonly string[];
  readonly location: "cpu";
}

export type ValueMetadata = { readonly name: string } & (
  | { readonly isTensor: false }
  | {
      readonly isTensor: true;
      readonly type: DType | "int4" | "uint4";
      readonly shape: readonly (number | string)[];
    }
);

export interface BindingSession {
  readonly inputMetadata: readonly ValueMetadata[];
  readonly outputMetadata: readonly ValueMetadata[];
  run(
    feeds: Record<string, BindingTensor>,
    outputs: readonly string[],
  ): Promise<Record<string, BindingTensor>>;
}

export interface Binding {
  readonly env: { logLevel: string };
  readonly InferenceSession: {
    create(
      path: string,
      options: { executionProviders: string[]; logSeverityLevel: number },
    ): Promise<BindingSession>;
  };
}

const PACKAGE = "onnxruntime-node";
const require = createRequire(import.meta.url);

export function loadBinding(): Binding {
  try {
    require.resolve(PACKAGE);
  } catch {
    const root = fileURLToPath(new URL("../..", import.meta.url));
    const range = require("../../package.json").optionalDependencies[PACKAGE];
    throw cannotLoad(`${PACKAGE} is not installed; run: ${installCommand(root, `${PACKAGE}@${range}`)}`);
  }
  try {
    return require(PACKAGE);
  } catch (error) {
    throw cannotLoad(`${PACKAGE} does not load on ${process.platform}/${process.arch}: ${plainText(error)}`);
  }
}
