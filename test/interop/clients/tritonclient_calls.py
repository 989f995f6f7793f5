# Not named tritonclient.py, which would hide the package from every script in this folder.
import functools

import tritonclient.grpc
import tritonclient.http
from client_runner import run
from tritonclient.utils import np_to_triton_dtype


def call_http(grpc, rest, model, inputs, outputs, binary):
    tensors = [
        tritonclient.http.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array, binary)
        for name, array in inputs.items()
    ]
    asked = [tritonclient.http.InferRequestedOutput(name, binary_data=binary) for name in outputs]
    with tritonclient.http.InferenceServerClient(rest) as client:
        result = client.infer(model, tensors, outputs=asked)
    return {output["name"]: result.as_numpy(output["name"]) for output in result.get_response()["outputs"]}


def call_grpc(grpc, rest, model, inputs, outputs):
    tensors = [
        tritonclient.grpc.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
        for name, array in inputs.items()
    ]
    with tritonclient.grpc.InferenceServerClient(grpc) as client:
        result = client.infer(model, tensors)
    return {output.name: result.as_numpy(output.name) for output in result.get_response().outputs}


run(
    {
        "tritonclient HTTP binary": functools.partial(call_http, binary=True),
        "tritonclient HTTP JSON": functools.partial(call_http, binary=False),
        "tritonclient gRPC": call_grpc,
    }
)
