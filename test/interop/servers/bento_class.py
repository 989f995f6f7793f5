"""A service in the style of BentoML 1.2 and later, which speaks only HTTP."""

import inspect
import os
from pathlib import Path
from typing import Annotated

import bentoml
import numpy as np
import pandas as pd
import pydantic
from bentoml.validators import DataframeSchema, DType
from standard_models import standard_models


def api(name, model):
    inputs, outputs = (
        {key: Annotated[np.ndarray, DType(dtype)] for key, (dtype, _) in specs.items()}
        for specs in (model.inputs, model.outputs)
    )
    several = pydantic.create_model(name, __base__=bentoml.IODescriptor, **{key: (t, ...) for key, t in outputs.items()})

    def handler(self, **given):
        results = model.run(**given)
        return several(**results) if len(results) > 1 else next(iter(results.values()))

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    handler.__name__ = name
    handler.__signature__ = inspect.Signature(
        [inspect.Parameter("self", kind), *(inspect.Parameter(key, kind, annotation=t) for key, t in inputs.items())],
        return_annotation=several if len(outputs) > 1 else next(iter(outputs.values())),
    )
    return bentoml.api(handler)


class Kinds:
    @bentoml.api
    def shout(self, text: str, times: int = 1) -> str:
        return text.upper() * times

    @bentoml.api(route="/v1/wrap")
    def wrap(self, document: dict) -> dict:
        return {"got": document}

    @bentoml.api
    def total(self, frame: Annotated[pd.DataFrame, DataframeSchema(orient="records")]) -> pd.DataFrame:
        return frame.assign(total=frame["a"] + frame["b"])

    @bentoml.api
    def reverse(self, file: Path, suffix: str, context: bentoml.Context) -> Path:
        result = Path(context.temp_dir) / "reversed.bin"
        result.write_bytes(file.read_bytes()[::-1] + suffix.encode())
        return result

    @bentoml.api
    def root(self, text: str, /) -> int:
        return len(text)


models = standard_models(os.environ["ECHO_DTYPES"].split())
svc = bentoml.service(type("Models", (Kinds,), {name: api(name, model) for name, model in models.items()}))
