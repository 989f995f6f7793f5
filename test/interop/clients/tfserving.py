"""TF Serving's own stubs, with tensors made and read by TensorFlow."""

import grpc
import tensorflow as tf
from client_runner import run
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    predict_pb2,
    prediction_service_pb2_grpc,
    session_service_pb2,
)

TIMEOUT_S = 60


def connect(address):
    return grpc.insecure_channel(address, options=[("grpc.max_receive_message_length", -1)])


def predict(address, _rest, model, inputs, _outputs):
    request = predict_pb2.PredictRequest()
    request.model_spec.name = model
    request.model_spec.signature_name = "serving_default"
    for name, array in inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(array))
    with connect(address) as channel:
        reply = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, TIMEOUT_S)
    return {name: tf.make_ndarray(tensor) for name, tensor in reply.outputs.items()}


def default_signature(channel, model):
    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": model}, metadata_field=["signature_def"])
    reply = prediction_service_pb2_grpc.PredictionServiceStub(channel).GetModelMetadata(request, TIMEOUT_S)
    signatures = get_model_metadata_pb2.SignatureDefMap()
    reply.metadata["signature_def"].Unpack(signatures)
    return signatures.signature_def["serving_default"]


def session_run(address, _rest, model, inputs, outputs):
    """Feeds and fetches by the graph names that the metadata gives."""
    with connect(address) as channel:
        signature = default_signature(channel, model)
        request = session_service_pb2.SessionRunRequest(model_spec={"name": model})
        for name, array in inputs.items():
            request.feed.add(name=signature.inputs[name].name or f"{name}:0", tensor=tf.make_tensor_proto(array))
        fetches = {signature.outputs[name].name or f"{name}:0": name for name in outputs}
        request.fetch.extend(fetches)
        # The wheel has this service's messages, but no stub.
        call = channel.unary_unary(
            "/tensorflow.serving.SessionService/SessionRun",
            session_service_pb2.SessionRunRequest.SerializeToString,
            session_service_pb2.SessionRunResponse.FromString,
        )
        return {fetches[named.name]: tf.make_ndarray(named.tensor) for named in call(request, TIMEOUT_S).tensor}


run({"TF Serving Predict": predict, "TF Serving SessionRun": session_run})
