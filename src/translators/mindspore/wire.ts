import { type Int64, type ProtoMap, Schema } from "../../codecs/protobuf/schema.js";

export interface WireTensor {
  readonly shape: { readonly dims: readonly Int64[] } | null;
  readonly dtype: number;
  readonly data?: Uint8Array;
  readonly bytes_val?: readonly Uint8Array[];
  readonly shm_data?: object | null;
}

export interface WireInstance {
  readonly items: ProtoMap<WireTensor | null>;
  readonly output_buffers?: ProtoMap<object | null>;
}

export interface ServableSpec {
  readonly name: string;
  readonly method_name: string;
  readonly version_number: Int64;
}

export interface ErrorMsg {
  readonly error_code: Int64;
  readonly error_msg?: Uint8Array;
}

export interface PredictRequest {
  readonly servable_spec: ServableSpec | null;
  readonly instances: readonly WireInstance[];
  readonly legacy_instances: readonly WireInstance[];
}

export interface PredictReply {
  readonly servable_spec?: ServableSpec | null;
  readonly instances: readonly WireInstance[];
  readonly error_msg: readonly ErrorMsg[];
}

const schema = new Schema("mindspore/ms_service.proto");

export const PREDICT = schema.method<PredictRequest, PredictReply>(
  "mindspore.serving.proto.MSService",
  "Predict",
);
