"""Usage: client.py ADDRESS IMAGE... Prints the label of each image, or why it has none."""

import json
import sys

from mindspore_serving.client import Client

address, *paths = sys.argv[1:]
client = Client(address, "digits", "classify_top1")

instances = []
for path in paths:
    with open(path, "rb") as file:
        instances.append({"image": file.read()})

print(json.dumps(client.infer(instances)))
