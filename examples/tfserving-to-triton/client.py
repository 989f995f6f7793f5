"""A TF Serving client, the same before and after the move. Usage: client.py HOST:PORT"""

import json
import sys

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

stub = prediction_service_pb2_grpc.PredictionServiceStub(grpc.insecure_channel(sys.argv[1]))

request = predict_pb2.PredictRequest()
request.model_spec.name = "ranker"
request.model_spec.signature_name = "rank"
request.inputs["features"].CopyFrom(tf.make_tensor_proto([[1.0, 2.0], [-3.0, 0.5]]))

result = stub.Predict(request, 30.0)
print(json.dumps(list(result.outputs["scores"].float_val)))
