import type { PackedArray } from "../../codecs/protobuf/packed-array.js";
import { type ProtoMap, Schema } from "../../codecs/protobuf/schema.js";
import type { Struct } from "./struct.js";

export type NumberField = `${"float" | "double" | "bool" | "int32" | "int64" | "uint32" | "uint64"}_values`;

export interface NDArray extends Partial<Record<NumberField, PackedArray>> {
  readonly dtype: number;
  readonly shape: readonly number[];
  readonly string_values?: readonly Uint8Array[];
}

export interface Part {
  readonly ndarray?: NDArray | null;
  /** The name of the oneof member that is set, on a decoded message. */
  readonly representation?: string;
}

/** What a request and a response share. */
export interface Content {
  readonly ndarray?: NDArray | null;
  readonly multipart?: { readonly fields: ProtoMap<Part | null> } | null;
  /** The name of the oneof member that is set, on a decoded message. */
  readonly content?: string;
}

export interface Request extends Content {
  readonly api_name: string;
}

export interface DescriptorMetadata {
  readonly descriptor_id: string | null;
  readonly attributes: Struct | null;
}

export interface InferenceApi {
  readonly name: string;
  readonly input: DescriptorMetadata | null;
  readonly output: DescriptorMetadata | null;
}

export interface ServiceMetadata {
  readonly name: string;
  readonly apis: readonly InferenceApi[];
}

const SERVICE = "bentoml.grpc.v1.BentoService";
const schema = new Schema("bento/service.proto");

export const CALL = schema.method<Request, Content>(SERVICE, "Call");
export const SERVICE_METADATA = schema.method<object, ServiceMetadata>(SERVICE, "ServiceMetadata");
