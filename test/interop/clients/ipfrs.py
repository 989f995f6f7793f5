"""ipfrs ships no Python client, so these stubs are generated from its schema, as its users would do."""

import sys
import tempfile
from pathlib import Path
from urllib.parse import quote, urlencode

import grpc
import ml_dtypes  # noqa: F401 (teaches NumPy the name bfloat16)
import numpy as np
from client_runner import run
from grpc_tools import protoc

with tempfile.TemporaryDirectory() as stubs:
    schema = Path(__file__).parents[3] / "protos" / "ipfrs"
    if protoc.main(["protoc", f"-I{schema}", f"--python_out={stubs}", f"--grpc_python_out={stubs}", "tensor.proto"]):
        sys.exit("protoc failed")
    sys.path.insert(0, stubs)
    import tensor_pb2 as pb
    from tensor_pb2_grpc import TensorServiceStub

DTYPES = {
    "bool": pb.DATA_TYPE_BOOL,
    "bfloat16": pb.DATA_TYPE_BF16,
    **{f"float{bits}": pb.DataType.Value(f"DATA_TYPE_F{bits}") for bits in (16, 32, 64)},
    **{f"int{bits}": pb.DataType.Value(f"DATA_TYPE_I{bits}") for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": pb.DataType.Value(f"DATA_TYPE_U{bits}") for bits in (8, 16, 32, 64)},
}
NAMES = {number: name for name, number in DTYPES.items()}


def put(stub, array):
    metadata = pb.TensorMetadata(shape=array.shape, dtype=DTYPES[array.dtype.name], format=pb.TENSOR_FORMAT_RAW)
    return stub.PutTensor(iter([pb.PutTensorRequest(metadata=metadata), pb.PutTensorRequest(chunk=array.tobytes())])).cid


def get(stub, reference):
    chunks = list(stub.GetTensor(pb.GetTensorRequest(cid=reference, format=pb.TENSOR_FORMAT_RAW)))
    metadata = chunks[0].metadata
    return np.frombuffer(b"".join(chunk.data for chunk in chunks), NAMES[metadata.dtype]).reshape(tuple(metadata.shape))


def infer(address, _rest, model, inputs, outputs):
    with grpc.insecure_channel(address) as channel:
        stub = TensorServiceStub(channel)
        query = urlencode({name: put(stub, array) for name, array in inputs.items()})
        cid = stub.GetTensorInfo(pb.GetTensorInfoRequest(cid=f"infer/{quote(model)}?{query}")).cid
        return {name: get(stub, cid if len(outputs) == 1 else f"{cid}/{quote(name)}") for name in outputs}


if __name__ == "__main__":
    run({"ipfrs stubs": infer})
