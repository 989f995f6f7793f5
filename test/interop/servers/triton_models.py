"""Triton's Python backend for the models. Run as a script, it writes their repository into the working folder."""

import json
import os
import pathlib

import numpy as np
from kserve_models import MODELS, datatype

# Triton's Python ignores PYTHONPATH and the like.
MODEL_FILE = f"""import sys
sys.dont_write_bytecode = True
sys.path += {os.environ["PYTHONPATH"].split(os.pathsep)}
from triton_models import TritonPythonModel
"""


class TritonPythonModel:
    def initialize(self, args):
        self.name, self.version = args["model_name"], args["model_version"]

    def inspect(self, request):
        """Tells what arrived."""
        seen = {
            "id": request.request_id(),
            "version": self.version,
            "parameters": json.loads(request.parameters()),
            "sequence": [request.correlation_id(), request.flags()],
            "inputs": sorted(tensor.name() for tensor in request.inputs()),
        }
        return {"seen": np.array([json.dumps(seen)], dtype=object)}

    def answer(self, request):
        import triton_python_backend_utils as triton

        inputs = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        model = MODELS.get("affine" if self.name == "batched" else self.name)
        arrays = model.run(**inputs) if model else self.inspect(request)
        return triton.InferenceResponse([triton.Tensor(name, array) for name, array in arrays.items()])

    def execute(self, requests):
        return [self.answer(request) for request in requests]


def tensors(side, specs, extra=""):
    """Triton has no scalars: it declares them as [1]."""
    return "".join(
        f'{side} {{ name: "{name}" data_type: TYPE_{datatype(dtype).replace("BYTES", "STRING")} '
        f"dims: {list(shape) or [1]} {extra} }}\n"
        for name, (dtype, shape) in specs.items()
    )


def write(name, inputs, outputs, extra="", versions="1"):
    for version in versions:
        pathlib.Path("models", name, version).mkdir(parents=True)
        pathlib.Path("models", name, version, "model.py").write_text(MODEL_FILE)
    config = f'backend: "python"\ninstance_group {{ kind: KIND_CPU }}\n{extra}\n'
    pathlib.Path("models", name, "config.pbtxt").write_text(config + tensors("input", inputs) + tensors("output", outputs))


if __name__ == "__main__":
    for name, model in MODELS.items():
        write(name, model.inputs, model.outputs)
    x, seen = {"x": ("float32", (-1,))}, {"seen": ("string", (1,))}
    write("batched", {"x": ("float32", (4,))}, {"y": ("float32", (4,))}, "max_batch_size: 2")
    optional = tensors("input", {"hint": ("float32", (-1,))}, "optional: true")
    write("inspect", x, seen, optional + "version_policy { all {} }", versions="12")
    write("stateful", x, seen, "sequence_batching { oldest { max_candidate_sequences: 4 } }")
    write("unready", x, seen)
    pathlib.Path("models/unready/1/model.py").write_text("raise RuntimeError('no weights')\n")
