"""Runs TF Serving's stand-in on the models of a config file. Usage: tfserving_on_config.py CONFIG PORT"""

import pathlib
import runpy
import sys

import tfserving_models
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

config = text_format.Parse(pathlib.Path(sys.argv.pop(1)).read_text(), ModelServerConfig())
tfserving_models.servables = lambda _: {
    model.name: {1: tfserving_models.load(f"{model.base_path}/1")} for model in config.model_config_list.config
}
runpy.run_module("tfserving")
