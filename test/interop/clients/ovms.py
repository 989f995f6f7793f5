"""Intel's client for the TF Serving API of OVMS."""

from client_runner import run
from ovmsclient import make_grpc_client, make_http_client

TIMEOUT_S = 60


def predict(client, model, inputs, outputs):
    result = client.predict(inputs=inputs, model_name=model, timeout=TIMEOUT_S)
    return result if isinstance(result, dict) else {outputs[0]: result}


def as_bytes(inputs):
    """The client takes strings as arrays of NumPy's own bytes type."""
    return {name: array.astype(bytes) if array.dtype == object else array for name, array in inputs.items()}


run(
    {
        "ovmsclient gRPC": lambda grpc, _rest, model, inputs, outputs: predict(
            make_grpc_client(grpc), model, as_bytes(inputs), outputs
        ),
        "ovmsclient HTTP": lambda _grpc, rest, model, inputs, outputs: predict(
            make_http_client(rest), model, as_bytes(inputs), outputs
        ),
    }
)
