import numpy as np
from client_runner import run
from mindspore_serving.client import Client


def infer(grpc, rest, model, inputs, outputs):
    # The client takes one string for each input, and gives one back without its shape.
    instance = {name: array.item() if array.dtype == object else array for name, array in inputs.items()}
    result = Client(grpc, model, "predict").infer([instance])
    (reply,) = [result] if isinstance(result, dict) else result
    if "error" in reply:
        raise RuntimeError(reply["error"])
    return {name: np.array([value], dtype=object) if isinstance(value, (str, bytes)) else value for name, value in reply.items()}


run({"MindSpore Client": infer})
