"""Runs the calls on stdin through one vendor's client, and prints what each returned."""

import base64
import json
import sys

import numpy as np


def to_array(tensor):
    """Strings become an object array of bytes."""
    if tensor["dtype"] == "string":
        return np.array([base64.b64decode(item) for item in tensor["data"]], dtype=object).reshape(tensor["shape"])
    if tensor["dtype"] == "bfloat16":
        import ml_dtypes  # noqa: F401 (teaches NumPy the name)
    return np.frombuffer(base64.b64decode(tensor["data"]), dtype=tensor["dtype"]).reshape(tensor["shape"]).copy()


def from_array(value):
    array = np.array(value, dtype=object) if isinstance(value, (str, bytes)) else np.asarray(value)
    if array.dtype.kind in "OSU":
        items = [item.encode() if isinstance(item, str) else bytes(item) for item in array.ravel().tolist()]
        return {"dtype": "string", "shape": array.shape, "data": [base64.b64encode(item).decode() for item in items]}
    return {"dtype": array.dtype.name, "shape": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


def run(clients):
    """
    `clients` maps a name to a function (grpc, rest, model, inputs, outputs) that returns arrays by name, or raises.
    `grpc` and `rest` are host:port, `inputs` are arrays by name, and `outputs` lists the model's output names, for
    clients that must ask for them or get a lone one without its name.
    """
    results = []
    for call in json.load(sys.stdin):
        inputs = {name: to_array(tensor) for name, tensor in call["inputs"].items()}
        try:
            outputs = clients[call["client"]](call["grpc"], call["rest"], call["model"], inputs, call["outputs"])
            results.append({"outputs": {name: from_array(value) for name, value in outputs.items()}})
        except Exception as error:
            results.append({"error": f"{type(error).__name__}: {error}"})
    print("\n" + json.dumps(results))
