"""The old stack: `bentoml serve-grpc service:svc`."""

import os

import bentoml.legacy
import onnxruntime
from bentoml.io import Multipart, NumpyNdarray

session = onnxruntime.InferenceSession(os.environ.get("MODEL_PATH", "digits.onnx"))
svc = bentoml.legacy.Service("digits")


def floats(*shape):
    return NumpyNdarray(dtype="float32", shape=shape, enforce_shape=True)


@svc.api(input=floats(-1, 8, 8), output=Multipart(scores=floats(-1, 10), logits=floats(-1, 10)))
def classify(images):
    scores, logits = session.run(None, {"images": images})
    return {"scores": scores, "logits": logits}
