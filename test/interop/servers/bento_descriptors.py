"""A BentoML service made of IO descriptors, the only sort that `bentoml serve-grpc` takes."""

import inspect
import os

import bentoml.legacy
from bentoml.io import JSON, File, Image, Multipart, NumpyNdarray, PandasDataFrame, PandasSeries, Text
from standard_models import standard_models

svc = bentoml.legacy.Service("descriptors")


def descriptor(specs):
    parts = {name: NumpyNdarray(dtype=dtype, shape=shape, enforce_shape=True) for name, (dtype, shape) in specs.items()}
    return Multipart(**parts) if len(parts) > 1 else next(iter(parts.values()))


def add(name, model):
    def answer(**inputs):
        outputs = model.run(**inputs)
        return outputs if len(outputs) > 1 else next(iter(outputs.values()))

    def lone(value):
        return answer(**{next(iter(model.inputs)): value})

    # Over gRPC, BentoML can pass parts only to an async handler, whose parameters must bear their names.
    async def several(**inputs):
        return answer(**inputs)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    several.__signature__ = inspect.Signature([inspect.Parameter(key, kind) for key in model.inputs])
    handler = several if len(model.inputs) > 1 else lone
    svc.api(input=descriptor(model.inputs), output=descriptor(model.outputs), name=name)(handler)


for name, model in standard_models(os.environ["ECHO_DTYPES"].split()).items():
    add(name, model)


@svc.api(input=Text(), output=Text())
def shout(text):
    return text.upper()


@svc.api(input=JSON(), output=JSON())
def wrap(document):
    return {"got": document}


@svc.api(input=PandasSeries(), output=PandasSeries())
def negate(series):
    return -series


@svc.api(input=PandasDataFrame(orient="columns"), output=PandasDataFrame(orient="columns"))
def total(frame):
    return frame.assign(total=frame["a"] + frame["b"])


@svc.api(input=Image(mime_type="image/png"), output=Image(mime_type="image/png"))
def rotate(image):
    return image.rotate(90, expand=True)


@svc.api(input=File(), output=Text())
def hexdump(file):
    return file.read().hex()


@svc.api(input=NumpyNdarray(dtype="uint8"), output=NumpyNdarray())
def widen(pixels):
    return pixels.astype("int64")


@svc.api(input=Multipart(note=Text(), options=JSON()), output=Multipart(note=Text(), options=JSON()))
async def parts(note, options):
    return {"note": note.upper(), "options": {"got": options}}
