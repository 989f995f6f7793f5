import type { PackedArray } from "../../codecs/protobuf/packed-array.js";
import { type Int64, type ProtoMap, Schema } from "../../codecs/protobuf/schema.js";

export const PACKED_FIELDS = [
  "float_val",
  "double_val",
  "int_val",
  "scomplex_val",
  "int64_val",
  "bool_val",
  "dcomplex_val",
  "half_val",
  "uint32_val",
  "uint64_val",
] as const;
export type PackedField = (typeof PACKED_FIELDS)[number];

export interface TensorShapeProto {
  readonly dim: readonly { readonly size: Int64 }[];
  readonly unknown_rank?: boolean;
}

export interface TensorProto extends Readonly<Partial<Record<PackedField, PackedArray>>> {
  readonly dtype: number;
  readonly tensor_shape?: TensorShapeProto | null;
  readonly tensor_content?: Uint8Array;
  readonly string_val?: readonly Uint8Array[];
}

export interface NamedTensorProto {
  readonly name: string;
  readonly tensor: TensorProto | null;
}

export interface TensorInfo {
  readonly name: string;
  readonly dtype: number;
  readonly tensor_shape: TensorShapeProto | null;
}

export interface SignatureDef {
  readonly inputs: ProtoMap<TensorInfo>;
  readonly outputs: ProtoMap<TensorInfo>;
  readonly method_name: string;
  /** Only the keys are read. */
  readonly defaults: ProtoMap<unknown>;
}

export interface ModelSpec {
  readonly name: string;
  readonly version?: { readonly value: Int64 } | null;
  readonly version_label?: string | null;
  readonly signature_name?: string;
}

export interface ModelMessage {
  readonly model_spec: ModelSpec | null;
}

export interface PredictRequest extends ModelMessage {
  readonly inputs: ProtoMap<TensorProto>;
  readonly output_filter: readonly string[];
}

export interface PredictResponse extends ModelMessage {
  readonly outputs: ProtoMap<TensorProto>;
}

export interface SessionRunRequest extends ModelMessage {
  readonly feed: readonly NamedTensorProto[];
  readonly fetch: readonly string[];
  readonly target: readonly string[];
  readonly tensor_name_is_alias: boolean;
}

export interface SessionRunResponse extends ModelMessage {
  readonly tensor: readonly NamedTensorProto[];
}

export interface MetadataRequest extends ModelMessage {
  readonly metadata_field: readonly string[];
}

export interface MetadataResponse extends ModelMessage {
  readonly metadata: ProtoMap<{ readonly type_url: string; readonly value: Uint8Array }>;
}

export interface ModelVersionStatus {
  readonly version: Int64;
  readonly state: number;
  readonly status: { readonly error_code: number; readonly error_message: string } | null;
}

export interface StatusResponse {
  readonly model_version_status: readonly ModelVersionStatus[];
}

export const schema = new Schema("tfserving/serving.proto");
export const PREDICTION = "tensorflow.serving.PredictionService";

export const PREDICT = schema.method<PredictRequest, PredictResponse>(PREDICTION, "Predict");
export const GET_MODEL_METADATA = schema.method<MetadataRequest, MetadataResponse>(
  PREDICTION,
  "GetModelMetadata",
);
export const GET_MODEL_STATUS = schema.method<ModelMessage, StatusResponse>(
  "tensorflow.serving.ModelService",
  "GetModelStatus",
);
export const SESSION_RUN = schema.method<SessionRunRequest, SessionRunResponse>(
  "tensorflow.serving.SessionService",
  "SessionRun",
);
export const SIGNATURE_DEF_MAP = schema.message<{ signature_def: ProtoMap<SignatureDef> }>(
  "tensorflow.serving.SignatureDefMap",
);
