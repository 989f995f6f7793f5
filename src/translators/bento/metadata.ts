// Signatures to and from BentoML's IO descriptors.
import { z } from "zod";
import { DTYPES, type DType } from "../../ir/dtype.js";
import type { Signature, TensorSpec } from "../../ir/signature.js";
import { type Attributes, decodeStruct, encodeStruct } from "./struct.js";
import { WIDER } from "./tensor.js";
import type { DescriptorMetadata, InferenceApi } from "./wire.js";

const NDARRAY = "bentoml.io.NumpyNdarray";
const MULTIPART = "bentoml.io.Multipart";

const NDARRAY_DESCRIPTOR = z.object({
  id: z.literal(NDARRAY),
  args: z.object({
    dtype: z.string().nullish(),
    shape: z.array(z.int().min(-1)).nullish(),
    enforce_shape: z.boolean().nullish(),
  }),
});

export function encodeApi(name: string, signature: Signature | undefined): InferenceApi {
  return {
    name,
    input: encodeDescriptor(signature?.inputs ?? [], signature?.keyedInputs),
    output: encodeDescriptor(signature?.outputs ?? [], signature?.keyedOutputs),
  };
}

/**
 * BentoML's client pairs the descriptors of parts with values by position, so all parts get the same one.
 * It has no shape, because a Struct would hand NumPy the dimensions as floats.
 */
function encodeDescriptor(specs: readonly TensorSpec[], keyed: boolean | undefined): DescriptorMetadata {
  const [first, ...others] = new Set(specs.map(({ dtype }) => dtype && (WIDER[dtype] ?? dtype)));
  const dtype = first && others.length === 0 ? numpyName(first) : null;
  const args: Attributes = { dtype, shape: null, enforce_dtype: false, enforce_shape: false };
  if (specs.length <= (keyed ? 0 : 1)) return { descriptor_id: NDARRAY, attributes: encodeStruct({ args }) };
  const parts = Object.fromEntries(specs.map(({ name }) => [name, { id: NDARRAY, args }]));
  return { descriptor_id: MULTIPART, attributes: encodeStruct({ args: parts }) };
}

function numpyName(dtype: DType): string {
  return dtype === "string" ? "str" : dtype;
}

export function decodeApi({ input, output }: InferenceApi): Signature {
  return {
    inputs: decodeDescriptor(input, "input"),
    outputs: decodeDescriptor(output, "output"),
    keyedInputs: input?.descriptor_id === MULTIPART,
    keyedOutputs: output?.descriptor_id === MULTIPART,
  };
}

/** A descriptor of another type, or an empty one as servers send for custom types, leaves its side unknown. */
function decodeDescriptor(descriptor: DescriptorMetadata | null, loneName: string): TensorSpec[] {
  const id = descriptor?.descriptor_id;
  const args = descriptor?.attributes && decodeStruct(descriptor.attributes).args;
  if (id === NDARRAY) return [decodeSpec(loneName, { id, args })];
  if (id !== MULTIPART || !args || typeof args !== "object") return [];
  return Object.entries(args).map(([name, part]) => decodeSpec(name, part));
}

function decodeSpec(name: string, descriptor: unknown): TensorSpec {
  const args = NDARRAY_DESCRIPTOR.safeParse(descriptor).data?.args;
  // NumPy puts the width in a string dtype's name: str160.
  const spelling = args?.dtype?.replace(/^str\d+$/, "str");
  return {
    name,
    dtype: DTYPES.find((dtype) => numpyName(dtype) === spelling),
    // A shape that is not enforced is often just that of a sample, batch size included.
    shape: (args?.enforce_shape && args.shape) || undefined,
  };
}
