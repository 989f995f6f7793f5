import functools

import bentoml
import grpc as grpcio
import numpy as np
from bentoml.grpc.v1 import service_pb2 as pb
from bentoml.grpc.v1.service_pb2_grpc import BentoServiceStub
from client_runner import run

SPELLINGS = {"float32": "float", "float64": "double", "object": "string"}


def to_part(array):
    spelling = SPELLINGS.get(array.dtype.name, array.dtype.name)
    values = {f"{spelling}_values": array.ravel().tolist()}
    return {"ndarray": pb.NDArray(dtype=f"DTYPE_{spelling.upper()}", shape=array.shape, **values)}


def to_array(message):
    spelling = pb.NDArray.DType.Name(message.dtype).removeprefix("DTYPE_").lower()
    dtype = {value: key for key, value in SPELLINGS.items()}.get(spelling, spelling)
    return np.array(list(getattr(message, f"{spelling}_values")), dtype=dtype).reshape(message.shape)


def stubs(grpc, rest, model, inputs, outputs):
    parts = {name: to_part(array) for name, array in inputs.items()}
    multipart = pb.Multipart(fields={name: pb.Part(**part) for name, part in parts.items()})
    content = {"multipart": multipart} if len(parts) > 1 else next(iter(parts.values()))
    with grpcio.insecure_channel(grpc) as channel:
        reply = BentoServiceStub(channel).Call(pb.Request(api_name=model, **content))
    if reply.HasField("multipart"):
        return {name: to_array(part.ndarray) for name, part in reply.multipart.fields.items()}
    return {outputs[0]: to_array(reply.ndarray)}


@functools.lru_cache(maxsize=None)
def discover(address):
    return bentoml.SyncHTTPClient(f"http://{address}")


def http(grpc, rest, model, inputs, outputs):
    client = discover(rest)
    reply = client.call(model, **inputs) if len(inputs) > 1 else client.call(model, *inputs.values())
    return reply if isinstance(reply, dict) else {outputs[0]: reply}


run({"bentoml stubs": stubs, "bentoml SyncHTTPClient": http})
