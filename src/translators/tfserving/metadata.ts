// SignatureDefs, to and from the IR.
import type { ProtoMap } from "../../codecs/protobuf/schema.js";
import { type ModelRef, numericVersion } from "../../ir/call.js";
import {
  DEFAULT_SIGNATURE,
  type ModelInfo,
  type Signature,
  selectSignature,
  type TensorSpec,
  wireShape,
} from "../../ir/signature.js";
import { platformOf } from "./dialect.js";
import { DATA_TYPE_OF, DTYPE_OF } from "./dtype.js";
import { CLASSIFY_METHOD, REGRESS_METHOD } from "./example-wire.js";
import { methodOf, SERVING_DEFAULT, versionIn } from "./model-spec.js";
import { type MetadataResponse, SIGNATURE_DEF_MAP, type SignatureDef, type TensorInfo } from "./wire.js";

export const METADATA_FIELD = "signature_def";
export const METADATA_TYPE_URL = "type.googleapis.com/tensorflow.serving.SignatureDefMap";

/** Listed by TF2 exports, but not callable. */
const INIT_OP = "__saved_model_init_op";
const NO_TENSORS: Signature = { inputs: [], outputs: [] };

/** A name that SessionRun accepts for this tensor, whatever kind of model has it. */
export function graphNameOf({ name, graphName }: TensorSpec): string {
  return graphName ?? `${name}:0`;
}

export function encodeMetadata(ref: ModelRef, info: ModelInfo): MetadataResponse {
  const value = SIGNATURE_DEF_MAP.encode({ signature_def: encodeSignatures(info) });
  return {
    model_spec: { name: ref.model, version: { value: numericVersion(info.version ?? ref.version) } },
    metadata: { [METADATA_FIELD]: { type_url: METADATA_TYPE_URL, value } },
  };
}

export function decodeMetadata(message: MetadataResponse): ModelInfo {
  const packed = message.metadata[METADATA_FIELD];
  return decodeModel(packed ? SIGNATURE_DEF_MAP.decode(packed.value).signature_def : {}, versionIn(message));
}

/** Clients look up `serving_default` without checking, so it also stands for a lone signature or an unknown one. */
export function encodeSignatures(info: ModelInfo): ProtoMap<SignatureDef> {
  const signatures = new Map(
    [...info.signatures].map(([key, signature]) => [key || SERVING_DEFAULT, signature]),
  );
  if (signatures.size <= 1) signatures.set(SERVING_DEFAULT, selectSignature(info) ?? NO_TENSORS);
  return Object.fromEntries(
    [...signatures].map(([key, { inputs, outputs }]) => [
      key,
      {
        inputs: encodeSpecs(inputs),
        outputs: encodeSpecs(outputs),
        method_name: methodNameOf({ inputs, outputs }),
        defaults: {},
      },
    ]),
  );
}

/** TensorFlow fixes the keys of classify and regress signatures, and they differ in their outputs. */
function methodNameOf({ inputs, outputs }: Signature): string {
  if (!inputs.some(({ kind }) => kind === "examples")) return "tensorflow/serving/predict";
  return outputs.some(({ name }) => name === "outputs") ? REGRESS_METHOD : CLASSIFY_METHOD;
}

export function decodeModel(defs: ProtoMap<SignatureDef>, version: string | undefined): ModelInfo {
  const signatures = new Map<string, Signature>();
  for (const [key, def] of Object.entries(defs)) {
    const takesExamples = def.method_name === CLASSIFY_METHOD || def.method_name === REGRESS_METHOD;
    const inputs = decodeSpecs(def.inputs).map(
      (spec): TensorSpec => ({
        ...spec,
        ...(Object.hasOwn(def.defaults, spec.name) && { optional: true }),
        ...(takesExamples && spec.dtype === "string" && { kind: "examples" }),
      }),
    );
    const outputs = decodeSpecs(def.outputs);
    if (key !== INIT_OP && inputs.length + outputs.length > 0)
      signatures.set(methodOf(key) ?? DEFAULT_SIGNATURE, { inputs, outputs });
  }
  return { signatures, version, platform: platformOf(defs) };
}

function encodeSpecs(specs: readonly TensorSpec[]): ProtoMap<TensorInfo> {
  return Object.fromEntries(
    specs.map((spec) => [
      spec.name,
      {
        name: graphNameOf(spec),
        dtype: spec.dtype ? DATA_TYPE_OF[spec.dtype] : 0,
        tensor_shape: {
          dim: wireShape(spec.shape ?? []).map((size) => ({ size })),
          unknown_rank: !spec.shape,
        },
      },
    ]),
  );
}

function decodeSpecs(infos: ProtoMap<TensorInfo>): TensorSpec[] {
  return Object.entries(infos).map(([name, { name: graphName, dtype, tensor_shape: shape }]) => ({
    name,
    graphName: graphName || undefined,
    dtype: DTYPE_OF.get(dtype),
    shape: shape?.unknown_rank ? undefined : shape?.dim.map(({ size }) => Number(size)),
  }));
}
