"""Usage: client.py HOST:PORT IMAGES_JSON. Classifies each image with BentoML's gRPC stubs, as a user of its own."""

import json
import sys

import grpc
from bentoml.grpc.v1 import service_pb2 as pb
from bentoml.grpc.v1 import service_pb2_grpc as services

address, images_path = sys.argv[1:]
with open(images_path) as file:
    images = json.load(file)["images"]

answers = []
with grpc.insecure_channel(address) as channel:
    stub = services.BentoServiceStub(channel)
    for user, image in enumerate(images):
        pixels = pb.NDArray(dtype=pb.NDArray.DTYPE_FLOAT, shape=(1, 8, 8), float_values=image["pixels"])
        reply = stub.Call(pb.Request(api_name="classify", ndarray=pixels), metadata=[("x-user", f"user-{user}")])
        arrays = {name: part.ndarray for name, part in reply.multipart.fields.items()}
        answers.append({name: {"shape": list(a.shape), "values": list(a.float_values)} for name, a in arrays.items()})

print(json.dumps(answers, sort_keys=True))
