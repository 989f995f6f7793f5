"""Runs the ONNX file beside it in Triton's Python backend."""

from pathlib import Path

import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, args):
        self.session = onnxruntime.InferenceSession(Path(__file__).with_name("model.onnx"))

    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        images = triton.get_input_tensor_by_name(request, "images").as_numpy()
        probabilities, logits = self.session.run(None, {"images": images})
        return triton.InferenceResponse([triton.Tensor("probabilities", probabilities), triton.Tensor("logits", logits)])
