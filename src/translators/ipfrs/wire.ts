import { type Int64, Schema } from "../../codecs/protobuf/schema.js";

export const Format = { UNSPECIFIED: 0, SAFETENSORS: 1, ARROW: 2, RAW: 3 } as const;
export const Layout = { UNSPECIFIED: 0, ROW_MAJOR: 1, COLUMN_MAJOR: 2 } as const;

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

const schema = new Schema("ipfrs/tensor.proto");
const SERVICE = "ipfrs.tensor.v1.TensorService";

export const GetTensor = schema.method<GetTensorRequest, TensorChunk>(SERVICE, "GetTensor");
export const PutTensor = schema.method<PutTensorRequest, PutTensorResponse>(SERVICE, "PutTensor");
export const GetTensorInfo = schema.method<{ readonly cid: string }, TensorInfo>(SERVICE, "GetTensorInfo");
