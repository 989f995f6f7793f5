"""What the three KServe v2 servers host: the standard models, and a few that bring out each server's habits."""

import os

import numpy as np
from standard_models import Model, standard_models


def _fail(x):
    raise RuntimeError(f"the weights in {os.path.abspath(__file__)} are damaged")


_vector = ("float32", (-1,))
_words = ("string", (-1,))
MODELS = {
    **standard_models(os.environ["ECHO_DTYPES"].split()),
    "vector": Model({"x": _vector}, {"y": _vector}, lambda x: {"y": x}),
    "words": Model({"x": _words}, {"y": _words}, lambda x: {"y": x}),
    "total": Model({"x": _vector}, {"y": ("float32", ())}, lambda x: {"y": np.array(x.sum())}),
    "inverse": Model({"x": _vector}, {"y": _vector}, lambda x: {"y": 1 / x}),
    "fails": Model({"x": _vector}, {"y": _vector}, _fail),
}


def datatype(dtype):
    return "BYTES" if dtype == "string" else dtype.upper().replace("FLOAT", "FP")


def metadata(specs):
    return [{"name": name, "datatype": datatype(dtype), "shape": list(shape)} for name, (dtype, shape) in specs.items()]
