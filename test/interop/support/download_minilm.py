import json
import sys

from huggingface_hub import hf_hub_download

folder = json.load(sys.stdin)
files = ["onnx/model.onnx", "tokenizer.json"]
print(json.dumps([hf_hub_download("Xenova/all-MiniLM-L6-v2", name, local_dir=folder) for name in files]))
