import functools

import numpy as np
from bentoml.client import Client
from client_runner import run

FIELDS = {1: "float", 2: "double", 3: "bool", 4: "int32", 5: "int64", 6: "uint32", 7: "uint64"}


@functools.lru_cache(maxsize=None)
def discover(address):
    return Client.from_url(address, kind="grpc")


def to_array(message):
    field = FIELDS[message.dtype]
    dtype = "float32" if field == "float" else field
    return np.array(getattr(message, f"{field}_values"), dtype=dtype).reshape(message.shape)


def call(grpc, rest, model, inputs, outputs):
    client = discover(grpc)
    reply = client.call(model, **inputs) if len(inputs) > 1 else client.call(model, *inputs.values())
    if reply.HasField("multipart"):
        return {name: to_array(part.ndarray) for name, part in reply.multipart.fields.items()}
    return {outputs[0]: to_array(reply.ndarray)}


if __name__ == "__main__":
    run({"bentoml gRPC client": call})
