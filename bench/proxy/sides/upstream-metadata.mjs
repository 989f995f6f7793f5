// The upstream describes its models wherever a real server does, so the sidecar has signatures to apply.
import { SERVICE } from "../wire/kserve.mjs";
import { methodOf, schema } from "../wire/schema.mjs";
import { shapeProto, TYPES } from "../wire/tfserving.mjs";
import { inputNamesOf, outputNameOf, WORKLOADS } from "../workloads.mjs";

export function signatureOf(model) {
  const { dtype: datatype, shape, replyShape = shape } = WORKLOADS[model];
  const spec = (name, [, ...rest]) => ({ name, datatype, shape: [-1, ...rest] });
  const names = inputNamesOf(model);
  return {
    inputs: names.map((name) => spec(name, shape)),
    outputs: names.map((name) => spec(outputNameOf(name), replyShape)),
  };
}

function tfMetadata({ model_spec }) {
  const info = ({ name, datatype, shape }) => [
    name,
    { name: `${name}:0`, dtype: TYPES[datatype].code, tensor_shape: shapeProto(shape) },
  ];
  const { inputs, outputs } = signatureOf(model_spec.name);
  const serving_default = {
    inputs: Object.fromEntries(inputs.map(info)),
    outputs: Object.fromEntries(outputs.map(info)),
    method_name: "tensorflow/serving/predict",
  };
  const type = "tensorflow.serving.SignatureDefMap";
  const value = schema.lookupType(type).encode({ signature_def: { serving_default } }).finish();
  return { model_spec, metadata: { signature_def: { type_url: `type.googleapis.com/${type}`, value } } };
}

function bentoMetadata() {
  const struct = (fields) => ({ structValue: { fields } });
  const descriptor = {
    descriptor_id: "bentoml.io.NumpyNdarray",
    attributes: { fields: { args: struct({ dtype: { stringValue: "float32" } }) } },
  };
  const models = Object.keys(WORKLOADS).filter((name) => WORKLOADS[name].dtype === "FP32");
  return { name: "echo", apis: models.map((name) => ({ name, input: descriptor, output: descriptor })) };
}

export const METADATA = [
  { ...methodOf(SERVICE, "ServerMetadata"), answer: () => ({ name: "echo" }) },
  { ...methodOf(SERVICE, "ModelMetadata"), answer: ({ name }) => ({ name, ...signatureOf(name) }) },
  { ...methodOf("tensorflow.serving.PredictionService", "GetModelMetadata"), answer: tfMetadata },
  { ...methodOf("bentoml.grpc.v1.BentoService", "ServiceMetadata"), answer: bentoMetadata },
];
