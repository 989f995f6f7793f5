"""A servable that shows what its stages were given, and can fail for one instance."""

import pathlib
import traceback

import numpy as np
from mindspore_serving.server import register


def describe_value(x):
    return "str" if isinstance(x, str) else f"{np.asarray(x).dtype}{list(np.shape(x))}"


def invert_value(x):
    if not np.all(x):
        raise ValueError("zero has no inverse")
    return 1 / x


def read_labels(x):
    try:
        return pathlib.Path(__file__).with_name("labels.txt").read_text()
    except OSError:
        raise RuntimeError(traceback.format_exc())


def shout_values(text, blob):
    return text.upper(), blob.tobytes()[::-1]


@register.register_method(output_names=["kind"])
def describe(x):
    kind = register.add_stage(describe_value, x, outputs_count=1)
    return kind


@register.register_method(output_names=["y"])
def invert(x):
    y = register.add_stage(invert_value, x, outputs_count=1)
    return y


@register.register_method(output_names=["upper", "reversed"])
def shout(text, blob):
    upper, backwards = register.add_stage(shout_values, text, blob, outputs_count=2)
    return upper, backwards


@register.register_method(output_names=["y"])
def crash(x):
    y = register.add_stage(read_labels, x, outputs_count=1)
    return y
