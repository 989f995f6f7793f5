// google.protobuf.Struct to and from plain data. protobufjs bundles that schema, with camelCase field names.
import type { ProtoMap } from "../../codecs/protobuf/schema.js";

export interface Struct {
  readonly fields: ProtoMap<StructValue | null>;
}

interface StructValue {
  readonly kind?: "nullValue" | "numberValue" | "stringValue" | "boolValue" | "structValue" | "listValue";
  readonly nullValue?: 0;
  readonly numberValue?: number;
  readonly stringValue?: string;
  readonly boolValue?: boolean;
  readonly structValue?: Struct;
  readonly listValue?: { readonly values: readonly StructValue[] };
}

export interface Attributes {
  readonly [key: string]: Attributes | string | boolean | null;
}

export function encodeStruct(attributes: Attributes): Struct {
  return {
    fields: Object.fromEntries(Object.entries(attributes).map(([key, value]) => [key, encodeValue(value)])),
  };
}

function encodeValue(value: Attributes[string]): StructValue {
  if (value === null) return { nullValue: 0 };
  if (typeof value === "string") return { stringValue: value };
  return typeof value === "boolean" ? { boolValue: value } : { structValue: encodeStruct(value) };
}

export function decodeStruct({ fields }: Struct): Record<string, unknown> {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, decodeValue(value)]));
}

/** BentoML writes Python's None as a value with no kind. */
function decodeValue(value: StructValue | null): unknown {
  if (value?.structValue) return decodeStruct(value.structValue);
  if (value?.listValue) return value.listValue.values.map(decodeValue);
  return !value?.kind || value.kind === "nullValue" ? null : value[value.kind];
}
