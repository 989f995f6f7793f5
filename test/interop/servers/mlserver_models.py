"""MLServer's runtime for the models. Run as a script, it writes their settings into the working folder."""

import json
import pathlib

import numpy as np
from kserve_models import MODELS, metadata
from mlserver import MLModel
from mlserver.codecs import NumpyCodec, StringCodec
from mlserver.types import InferenceResponse


def decode(tensor):
    if tensor.datatype == "BYTES":
        return np.array(list(tensor.data), dtype=object).reshape(tensor.shape)
    return NumpyCodec.decode_input(tensor)


class Served(MLModel):
    async def predict(self, payload):
        arrays = MODELS[self.name].run(**{tensor.name: decode(tensor) for tensor in payload.inputs})
        outputs = [NumpyCodec.encode_output(name, array) for name, array in arrays.items()]
        return InferenceResponse(model_name=self.name, outputs=outputs)

    async def predict_stream(self, payloads):
        async for payload in payloads:
            yield await self.predict(payload)


class Inspect(MLModel):
    """Tells what arrived. It has no metadata."""

    async def predict(self, payload):
        seen = {
            "id": payload.id,
            "version": self.version,
            "parameters": payload.parameters and payload.parameters.model_dump(exclude={"headers"}, exclude_none=True),
            "x": repr(self.decode(payload.inputs[0])),
            "decoded": type(self.decode_request(payload)).__name__,
        }
        return InferenceResponse(model_name=self.name, outputs=[StringCodec.encode_output("seen", [json.dumps(seen)])])


class Unready(MLModel):
    async def load(self):
        return False


def write(folder, name, runtime, **settings):
    pathlib.Path(folder).mkdir()
    settings = {"name": name, "implementation": f"mlserver_models.{runtime}", **settings}
    pathlib.Path(folder, "model-settings.json").write_text(json.dumps(settings))


if __name__ == "__main__":
    for name, model in MODELS.items():
        write(name, name, "Served", platform="numpy", inputs=metadata(model.inputs), outputs=metadata(model.outputs))
    for version in "12":
        write(f"inspect-{version}", "inspect", "Inspect", parameters={"version": version})
    write("unready", "unready", "Unready")
