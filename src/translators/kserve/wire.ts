import { type Int64, type Method, type ProtoMap, Schema } from "../../codecs/protobuf/schema.js";

interface ParameterChoices {
  readonly bool_param?: boolean;
  readonly int64_param?: Int64;
  readonly string_param?: string;
  readonly double_param?: number;
  readonly uint64_param?: Int64;
}

export interface InferParameter extends ParameterChoices {
  /** Which member is set, in a decoded message. */
  readonly parameter_choice?: keyof ParameterChoices;
}

export type ContentsField =
  `${"bool" | "int" | "int64" | "uint" | "uint64" | "fp32" | "fp64" | "bytes"}_contents`;

/** `bytes_contents` holds elements; each other field is a PackedArray. */
export type InferTensorContents = Readonly<Partial<Record<ContentsField, readonly Uint8Array[]>>>;

export interface TensorMetadata {
  readonly name: string;
  readonly datatype: string;
  readonly shape: readonly Int64[];
}

export interface InferTensor extends TensorMetadata {
  readonly parameters: ProtoMap<InferParameter>;
  readonly contents: InferTensorContents | null;
}

interface InferMessage {
  readonly model_name: string;
  readonly model_version: string;
  readonly id: string;
  readonly parameters: ProtoMap<InferParameter>;
}

export interface ModelInferRequest extends InferMessage {
  readonly inputs: readonly InferTensor[];
  readonly outputs: readonly Pick<InferTensor, "name" | "parameters">[];
  readonly raw_input_contents: readonly Uint8Array[];
}

export interface ModelInferResponse extends InferMessage {
  readonly outputs: readonly InferTensor[];
  readonly raw_output_contents: readonly Uint8Array[];
}

export interface ModelRequest {
  readonly name: string;
  readonly version: string;
}

/** Also the REST document. */
export interface ServerMetadata {
  readonly name: string;
  readonly version: string;
  readonly extensions: readonly string[];
}

/** Also the REST document. */
export interface ModelMetadata {
  readonly name: string;
  readonly versions: readonly string[];
  readonly platform: string;
  readonly inputs: readonly TensorMetadata[];
  readonly outputs: readonly TensorMetadata[];
}

export interface ModelStreamInferResponse {
  readonly error_message: string;
  readonly infer_response: Partial<ModelInferResponse> | null;
}

/** The names of the DataType enum, each at its number. */
export const CONFIG_TYPES: readonly string[] =
  "INVALID BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FP16 FP32 FP64 STRING BF16"
    .split(" ")
    .map((name) => `TYPE_${name}`);

/** `Type` is an index into CONFIG_TYPES over gRPC, and the name over REST. */
export interface ConfigTensor<Type = number> {
  readonly name: string;
  readonly data_type: Type;
  readonly dims: readonly Int64[];
  /** Only on an input. */
  readonly optional?: boolean;
}

export interface ModelConfig<Type = number> {
  readonly name: string;
  readonly platform: string;
  readonly max_batch_size: number;
  readonly input: readonly ConfigTensor<Type>[];
  readonly output: readonly ConfigTensor<Type>[];
}

/** Also an item of the REST document. */
export interface ModelIndex {
  readonly name: string;
  readonly version: string;
  readonly state: string;
  readonly reason: string;
}

const schema = new Schema("kserve/grpc_service.proto");

function method<Request, Response>(name: string): Method<Request, Response> {
  return schema.method("inference.GRPCInferenceService", name);
}

export const RPC = {
  serverLive: method<object, { live: boolean }>("ServerLive"),
  serverReady: method<object, { ready: boolean }>("ServerReady"),
  modelReady: method<ModelRequest, { ready: boolean }>("ModelReady"),
  serverMetadata: method<object, ServerMetadata>("ServerMetadata"),
  modelMetadata: method<ModelRequest, ModelMetadata>("ModelMetadata"),
  modelInfer: method<ModelInferRequest, ModelInferResponse>("ModelInfer"),
  modelStreamInfer: method<ModelInferRequest, ModelStreamInferResponse>("ModelStreamInfer"),
  modelConfig: method<ModelRequest, { config: ModelConfig | null }>("ModelConfig"),
  repositoryIndex: method<{ repository_name: string; ready: boolean }, { models: readonly ModelIndex[] }>(
    "RepositoryIndex",
  ),
} as const;
