"""Usage: client.py HOST:PORT. Classifies three irises with BentoML's gRPC stubs."""

import json
import sys

import grpc
from bentoml.grpc.v1 import service_pb2 as pb
from bentoml.grpc.v1 import service_pb2_grpc as services

flowers = [5.1, 3.5, 1.4, 0.2, 7.0, 3.2, 4.7, 1.4, 6.3, 3.3, 6.0, 2.5]

with grpc.insecure_channel(sys.argv[1]) as channel:
    stub = services.BentoServiceStub(channel)
    features = pb.NDArray(dtype=pb.NDArray.DTYPE_DOUBLE, shape=(3, 4), double_values=flowers)
    reply = stub.Call(pb.Request(api_name="classify", ndarray=features))

print(json.dumps({"shape": list(reply.ndarray.shape), "species": list(reply.ndarray.double_values)}))
