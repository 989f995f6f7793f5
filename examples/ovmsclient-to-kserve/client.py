"""Usage: client.py ADDRESS IMAGE... Prints each image's top class. An http:// address uses REST, any other gRPC."""

import sys
from pathlib import Path

from ovmsclient import make_grpc_client, make_http_client

address, *files = sys.argv[1:]
if address.startswith("http://"):
    client = make_http_client(address.removeprefix("http://"))
else:
    client = make_grpc_client(address)

metadata = client.get_model_metadata(model_name="classifier")
input_name = next(iter(metadata["inputs"]))
scores = client.predict(inputs={input_name: [Path(file).read_bytes() for file in files]}, model_name="classifier")
print(scores.argmax(axis=1).tolist())
