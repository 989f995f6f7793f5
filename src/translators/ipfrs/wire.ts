import { type Int64, Schema } from "../../codecs/protobuf/schema.js";

export const Format = { UNSPECIFIED: 0, SAFETENSORS: 1, ARROW: 2, RAW: 3 } as const;
export const Layout = { UNSPECIFIED: 0, ROW_MAJOR: 1, COLUMN_MAJOR: 2 } as const;
export const StreamErrorCode = {
  NOT_FOUND: 1,
  INVALID_CID: 2,
  INVALID_SLICE: 3,
  UNSUPPORTED_FORMAT: 4,
  STORAGE_ERROR: 5,
  INTERNAL: 6,
} as const;

export interface TensorMetadata {
  readonly shape: readonly Int64[];
  readonly dtype: number;
  readonly layout: number;
  readonly name: string | null;
  readonly format: number;
}

export interface GetTensorRequest {
  readonly cid: string;
  readonly format: number | null;
}

export interface TensorChunk {
  readonly data: Uint8Array;
  readonly offset: Int64;
  readonly is_last: boolean;
  readonly metadata: TensorMetadata | null;
}

export interface PutTensorRequest {
  readonly metadata: TensorMetadata | null;
  readonly chunk: Uint8Array | null;
}

export interface PutTensorResponse {
  readonly cid: string;
  readonly size: Int64;
}

export interface TensorInfo extends PutTensorResponse {
  readonly metadata: TensorMetadata | null;
}

export interface SliceRange {
  readonly start?: Int64;
  readonly end?: Int64;
  readonly step?: Int64;
}

export interface SliceTensorRequest extends GetTensorRequest {
  readonly ranges: readonly SliceRange[];
}

export interface GetTensorStatsRequest {
  readonly cid: string;
  readonly compute_histogram: boolean;
  readonly num_bins: number | null;
}

export interface TensorStatsResponse {
  readonly min: number;
  readonly max: number;
  readonly mean: number;
  readonly std_dev: number;
  readonly num_elements: Int64;
  readonly histogram: { readonly counts: readonly Int64[]; readonly bin_edges: readonly number[] } | null;
}

export interface TensorStreamRequest {
  readonly get: GetTensorRequest | null;
  readonly put: PutTensorRequest | null;
  readonly slice: SliceTensorRequest | null;
}

export interface StreamError {
  readonly message: string;
  readonly code: number;
}

export interface TensorStreamResponse {
  readonly chunk: TensorChunk | null;
  readonly put: PutTensorResponse | null;
  readonly error: StreamError | null;
}

const schema = new Schema("ipfrs/tensor.proto");
const SERVICE = "ipfrs.tensor.v1.TensorService";

export const GetTensor = schema.method<GetTensorRequest, TensorChunk>(SERVICE, "GetTensor");
export const PutTensor = schema.method<PutTensorRequest, PutTensorResponse>(SERVICE, "PutTensor");
export const GetTensorInfo = schema.method<{ readonly cid: string }, TensorInfo>(SERVICE, "GetTensorInfo");
export const SliceTensor = schema.method<SliceTensorRequest, TensorChunk>(SERVICE, "SliceTensor");
export const GetTensorStats = schema.method<GetTensorStatsRequest, TensorStatsResponse>(
  SERVICE,
  "GetTensorStats",
);
export const StreamTensors = schema.method<TensorStreamRequest, TensorStreamResponse>(
  SERVICE,
  "StreamTensors",
);
