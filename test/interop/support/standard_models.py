"""The models that every real server hosts, as functions from NumPy arrays to NumPy arrays."""

import functools
import os
from typing import Callable, Dict, NamedTuple, Tuple

Specs = Dict[str, Tuple[str, Tuple[int, ...]]]


class Model(NamedTuple):
    inputs: Specs
    outputs: Specs
    run: Callable[..., dict]


@functools.lru_cache(maxsize=None)
def _minilm_session():
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(os.environ["MINILM_PATH"], options, providers=["CPUExecutionProvider"])


def _minilm(**tokens):
    return {"last_hidden_state": _minilm_session().run(["last_hidden_state"], tokens)[0]}


def standard_models(dtypes) -> Dict[str, Model]:
    """`dtypes` are those that the server can echo. A size of -1 is any size."""
    tokens = ("int64", (-1, -1))
    models = {
        "affine": Model({"x": ("float32", (-1, 4))}, {"y": ("float32", (-1, 4))}, lambda x: {"y": x * 2 + 1}),
        "pair": Model(
            {"a": ("int64", (-1, 2)), "b": ("float32", (-1, 2))},
            {"doubled": ("int64", (-1, 2)), "halved": ("float32", (-1, 2))},
            lambda a, b: {"doubled": a * 2, "halved": b / 2},
        ),
        "minilm": Model(
            {"input_ids": tokens, "attention_mask": tokens, "token_type_ids": tokens},
            {"last_hidden_state": ("float32", (-1, -1, 384))},
            _minilm,
        ),
    }
    for dtype in dtypes:
        # MindSpore holds one string in a tensor.
        spec = (dtype, (1,) if dtype == "string" else (-1, 2))
        models[f"echo_{dtype}"] = Model({"x": spec}, {"y": spec}, lambda x: {"y": x})
    return models
