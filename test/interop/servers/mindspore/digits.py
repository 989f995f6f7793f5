"""A servable in MindSpore's usual three stages: decode an image, run the model, name the class."""

import io
import os

import numpy as np
import onnxruntime
from mindspore_serving.server import register
from PIL import Image

LABELS = "zero one two three four five six seven eight nine".split()
SESSION = onnxruntime.InferenceSession(os.environ["DIGITS_MODEL"], providers=["CPUExecutionProvider"])


def preprocess(image):
    gray = Image.open(io.BytesIO(image.tobytes())).convert("L")
    return np.asarray(gray, dtype=np.float32).reshape(64) / np.float32(255 / 16)


def run_model(pixels):
    return SESSION.run(["scores"], {"pixels": pixels[None]})[0][0]


def postprocess(scores):
    return LABELS[scores.argmax()]


@register.register_method(output_names=["label"])
def classify_top1(image):
    pixels = register.add_stage(preprocess, image, outputs_count=1)
    scores = register.add_stage(run_model, pixels, outputs_count=1)
    label = register.add_stage(postprocess, scores, outputs_count=1)
    return label
