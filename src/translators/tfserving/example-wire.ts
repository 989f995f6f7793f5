// The messages of Classify, Regress and MultiInference.
import type { PackedArray } from "../../codecs/protobuf/packed-array.js";
import type { ProtoMap } from "../../codecs/protobuf/schema.js";
import { type ModelMessage, PREDICTION, schema } from "./wire.js";

export interface Feature {
  readonly bytes_list?: { readonly value: readonly Uint8Array[] } | null;
  readonly float_list?: { readonly value: PackedArray } | null;
  readonly int64_list?: { readonly value: PackedArray } | null;
}

export interface Example {
  readonly features: { readonly feature: ProtoMap<Feature> } | null;
}

export interface ExampleList {
  readonly examples: readonly Example[];
  readonly context?: Example | null;
}

export interface Input {
  readonly example_list?: ExampleList | null;
  readonly example_list_with_context?: ExampleList | null;
}

export interface ExamplesRequest extends ModelMessage {
  readonly input: Input | null;
}

export interface ClassificationResult {
  readonly classifications: readonly {
    readonly classes: readonly { readonly label: string; readonly score: number }[];
  }[];
}

export interface RegressionResult {
  readonly regressions: readonly { readonly value: number }[];
}

export interface ResultResponse<Result> extends ModelMessage {
  readonly result: Result;
}

export interface MultiInferenceRequest {
  readonly tasks: readonly (ModelMessage & { readonly method_name: string })[];
  readonly input: Input | null;
}

export interface InferenceResult extends ModelMessage {
  readonly classification_result?: ClassificationResult;
  readonly regression_result?: RegressionResult;
}

export const CLASSIFY_METHOD = "tensorflow/serving/classify";
export const REGRESS_METHOD = "tensorflow/serving/regress";

export const EXAMPLE = schema.message<Example>("tensorflow.Example");
export const CLASSIFY = schema.method<ExamplesRequest, ResultResponse<ClassificationResult>>(
  PREDICTION,
  "Classify",
);
export const REGRESS = schema.method<ExamplesRequest, ResultResponse<RegressionResult>>(
  PREDICTION,
  "Regress",
);
export const MULTI_INFERENCE = schema.method<
  MultiInferenceRequest,
  { readonly results: readonly InferenceResult[] }
>(PREDICTION, "MultiInference");
