"""Usage: serve.py GRPC_ADDRESS REST_ADDRESS SERVABLE... Each servable is a module beside this file, or a standard model."""

import pathlib
import shutil
import sys
import threading

from mindspore_serving import server
from standard_models import standard_models

# MindSpore reads a method's source, and takes the input names from its parameters.
STANDARD = """
from mindspore_serving.server import register
from standard_models import standard_models

MODEL = standard_models([{dtype!r}])[{name!r}]

def run({inputs}):
    # A stage gets bytes as a uint8 array.
    given = [value.tobytes() if {dtype!r} == "string" and not isinstance(value, str) else value for value in [{inputs}]]
    outputs = MODEL.run(**dict(zip(MODEL.inputs, given)))
    return tuple(outputs[name] for name in MODEL.outputs)

@register.register_method(output_names={outputs!r})
def predict({inputs}):
    outputs = register.add_stage(run, {inputs}, outputs_count={count})
    return outputs
"""


def install(name):
    config = pathlib.Path("servables", name, "servable_config.py").resolve()
    config.parent.mkdir(parents=True)
    module = pathlib.Path(__file__).with_name(f"{name}.py")
    if module.exists():
        shutil.copy(module, config)
    else:
        dtype = name.removeprefix("echo_")
        inputs, outputs, _ = standard_models([dtype])[name]
        fields = {"inputs": ", ".join(inputs), "outputs": list(outputs), "count": len(outputs)}
        config.write_text(STANDARD.format(name=name, dtype=dtype, **fields))
    return server.ServableStartConfig(str(config.parent.parent), name)


grpc_address, rest_address, *names = sys.argv[1:]
server.start_servables([install(name) for name in names])
server.start_grpc_server(grpc_address)
server.start_restful_server(rest_address)
threading.Event().wait()
