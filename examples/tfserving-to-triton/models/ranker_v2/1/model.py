"""The linear layer that TF Serving ran, ported to Triton's Python backend."""

import numpy as np
import triton_python_backend_utils as triton

WEIGHTS = np.array([[0.5, -1.0, 0.25], [2.0, 0.125, -0.5]], np.float32)


class TritonPythonModel:
    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        scores = triton.get_input_tensor_by_name(request, "INPUT__0").as_numpy() @ WEIGHTS + 1
        best = scores.argmax(1, keepdims=True)
        return triton.InferenceResponse([triton.Tensor("OUTPUT__0", scores), triton.Tensor("OUTPUT__1", best)])
