"""A stand-in for TF Serving: its official stubs over SavedModels. Usage: tfserving.py PORT DTYPE..."""

import sys
from concurrent import futures

import grpc
import numpy as np
import tensorflow as tf
from tensorflow.core.framework import tensor_pb2
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
    session_service_pb2,
)
from tfserving_models import servables

MODELS = servables(sys.argv[2:])
LABELS = {"stable": 1}
TYPED_FIELDS = {"float32": "float", "float64": "double", "float16": "half", "bfloat16": "half"}
TYPED_FIELDS |= {name: name for name in ["bool", "string", "int64", "uint32", "uint64"]}
INVALID = grpc.StatusCode.INVALID_ARGUMENT


def decode(proto):
    """By the C++ parser that TF Serving uses, fill rule and all."""
    return tf.io.parse_tensor(proto.SerializeToString(), proto.dtype).numpy()


def encode(value):
    """Every value in its typed field, which is how TF Serving replies."""
    array = np.array(value, dtype=object) if isinstance(value, bytes) else np.asarray(value)
    dtype = tf.as_dtype(array.dtype)
    field = TYPED_FIELDS.get(dtype.name, "int")
    values = array.ravel().view(np.uint16) if field == "half" else array.ravel()
    shape = tf.TensorShape(array.shape).as_proto()
    return tensor_pb2.TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=shape, **{f"{field}_val": values.tolist()})


class Call:
    """The servable that a ModelSpec names."""

    def __init__(self, spec, context):
        self.context = context
        versions = MODELS.get(spec.name, {})
        if spec.version_label and spec.version_label not in LABELS:
            context.abort(INVALID, f"Unrecognized servable version label: {spec.version_label}")
        version = spec.version.value if spec.HasField("version") else LABELS.get(spec.version_label, max(versions, default=0))
        if version not in versions:
            context.abort(grpc.StatusCode.NOT_FOUND, f"Servable not found for request: {spec.name}")
        self.servable = versions[version]
        self.spec = {"name": spec.name, "version": {"value": version}, "signature_name": spec.signature_name or "serving_default"}

    def signature(self):
        key = self.spec["signature_name"]
        if key not in self.servable.signatures:
            self.context.abort(grpc.StatusCode.FAILED_PRECONDITION, f'Serving signature key "{key}" not found.')
        return self.servable.signatures[key]

    def graph_name(self, infos, key):
        if key not in infos:
            self.context.abort(INVALID, f"tensor alias not found in signature: {key}")
        return infos[key].name

    def run(self, fetches, feeds):
        try:
            return self.servable.run(fetches, feeds)
        except (tf.errors.InvalidArgumentError, TypeError, ValueError) as error:
            self.context.abort(INVALID, str(error)[:1024])

    def predict(self, inputs, wanted=()):
        signature = self.signature()
        feeds = {self.graph_name(signature.inputs, key): array for key, array in inputs.items()}
        keys = list(wanted or signature.outputs)
        return dict(zip(keys, self.run([self.graph_name(signature.outputs, key) for key in keys], feeds)))

    def on_examples(self, given):
        shared = given.example_list_with_context.context.SerializeToString()
        examples = [*given.example_list.examples, *given.example_list_with_context.examples]
        return self.predict({"inputs": [shared + example.SerializeToString() for example in examples]})

    def classify(self, given):
        outputs = self.on_examples(given)
        rows = zip(outputs["classes"], outputs["scores"])
        return {"classifications": [{"classes": [{"label": label, "score": score} for label, score in zip(*row)]} for row in rows]}

    def regress(self, given):
        return {"regressions": [{"value": value} for value in self.on_examples(given)["outputs"]]}


class Prediction(prediction_service_pb2_grpc.PredictionServiceServicer):
    def Predict(self, request, context):
        call = Call(request.model_spec, context)
        outputs = call.predict({key: decode(proto) for key, proto in request.inputs.items()}, request.output_filter)
        return predict_pb2.PredictResponse(model_spec=call.spec, outputs={key: encode(value) for key, value in outputs.items()})

    def Classify(self, request, context):
        call = Call(request.model_spec, context)
        return classification_pb2.ClassificationResponse(model_spec=call.spec, result=call.classify(request.input))

    def Regress(self, request, context):
        call = Call(request.model_spec, context)
        return regression_pb2.RegressionResponse(model_spec=call.spec, result=call.regress(request.input))

    def MultiInference(self, request, context):
        reply = inference_pb2.MultiInferenceResponse()
        for task in request.tasks:
            call = Call(task.model_spec, context)
            if task.method_name == tf.saved_model.CLASSIFY_METHOD_NAME:
                reply.results.add(model_spec=call.spec, classification_result=call.classify(request.input))
            else:
                reply.results.add(model_spec=call.spec, regression_result=call.regress(request.input))
        return reply

    def GetModelMetadata(self, request, context):
        call = Call(request.model_spec, context)
        reply = get_model_metadata_pb2.GetModelMetadataResponse(model_spec={**call.spec, "signature_name": ""})
        reply.metadata["signature_def"].Pack(get_model_metadata_pb2.SignatureDefMap(signature_def=call.servable.signatures))
        return reply


class Models(model_service_pb2_grpc.ModelServiceServicer):
    def GetModelStatus(self, request, context):
        spec = request.model_spec
        pinned = Call(spec, context).spec["version"]["value"]
        versions = [pinned] if spec.HasField("version") else MODELS[spec.name]
        statuses = [{"version": version, "state": "AVAILABLE", "status": {}} for version in versions]
        return get_model_status_pb2.GetModelStatusResponse(model_version_status=statuses)


def session_run(request, context):
    call = Call(request.model_spec, context)

    def resolve(side, name):
        return call.graph_name(getattr(call.signature(), side), name) if request.tensor_name_is_alias else name

    feeds = {resolve("inputs", named.name): decode(named.tensor) for named in request.feed}
    # To the C++ session a bare name is a node's first output, but to Python's it is the node.
    fetches = [name if ":" in name else f"{name}:0" for name in (resolve("outputs", name) for name in request.fetch)]
    values = call.run([*fetches, *(resolve("outputs", name) for name in request.target)], feeds)
    tensors = [{"name": name, "tensor": encode(value)} for name, value in zip(request.fetch, values)]
    return session_service_pb2.SessionRunResponse(model_spec=call.spec, tensor=tensors)


server = grpc.server(futures.ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", -1)])
prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Prediction(), server)
model_service_pb2_grpc.add_ModelServiceServicer_to_server(Models(), server)
handler = grpc.unary_unary_rpc_method_handler(
    session_run, session_service_pb2.SessionRunRequest.FromString, session_service_pb2.SessionRunResponse.SerializeToString
)
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("tensorflow.serving.SessionService", {"SessionRun": handler})])
server.add_insecure_port(f"127.0.0.1:{sys.argv[1]}")
server.start()
server.wait_for_termination()
