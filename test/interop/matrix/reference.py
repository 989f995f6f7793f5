"""Tokenizes batches of sentences and runs the transformer on them, with no server and no sidecar."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from client_runner import from_array
from tokenizers import Tokenizer

path, batches = json.load(sys.stdin)
tokenizer = Tokenizer.from_file(str(Path(path).parents[1] / "tokenizer.json"))
tokenizer.enable_padding(length=None)
session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


def run(sentences):
    rows = tokenizer.encode_batch(sentences)
    inputs = {name: np.array([getattr(row, field) for row in rows], np.int64) for name, field in FIELDS.items()}
    [hidden] = session.run(["last_hidden_state"], inputs)
    return {"inputs": {name: from_array(array) for name, array in inputs.items()}, "hidden": from_array(hidden)}


print(json.dumps([run(batch) for batch in batches]))
