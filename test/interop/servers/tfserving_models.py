"""Exports the stand-in's SavedModels into the working folder, and loads them as TF Serving does."""

from typing import Callable, Mapping, NamedTuple

import tensorflow as tf
from standard_models import standard_models
from tensorflow.core.protobuf import meta_graph_pb2

v1 = tf.compat.v1
WEIGHTS = [[0.5, -1.0, 0.25], [2.0, 0.125, -0.5]]


class Servable(NamedTuple):
    signatures: Mapping[str, meta_graph_pb2.SignatureDef]
    # From graph names to fetch and arrays by graph name, to a list of arrays. A target gives None.
    run: Callable


def load(folder):
    session = v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        return Servable(v1.saved_model.load(session, ["serve"], folder).signature_def, session.run)


def sizes(shape):
    return [None if size == -1 else size for size in shape]


def export_function(folder, model):
    """A TF2 export, whose graph names (`serving_default_x:0`, `PartitionedCall:0`) are unlike its keys."""
    specs = {name: tf.TensorSpec(sizes(shape), dtype, name) for name, (dtype, shape) in model.inputs.items()}
    function = tf.function(lambda **inputs: model.run(**inputs), autograph=False)
    tf.saved_model.save(tf.Module(), folder, signatures=function.get_concrete_function(**specs))
    return load(folder)


def export_ranker(folder, bias):
    """An export in the style of an Estimator: one linear layer, with a signature for each API, and a counter."""
    with tf.Graph().as_default(), v1.Session() as session:
        serialized = v1.placeholder(tf.string, [None], "serialized")
        parsed = tf.io.parse_example(
            serialized, {"x": tf.io.FixedLenFeature([2], tf.float32), "boost": tf.io.FixedLenFeature([1], tf.int64, [0])}
        )
        features = v1.placeholder(tf.float32, [None, 2], "features")
        scores = tf.add(features @ WEIGHTS, bias, "scores")
        boosted = parsed["x"] @ WEIGHTS + bias + tf.cast(parsed["boost"], tf.float32)
        classes = tf.tile([["cat", "dog", "émeu"]], [tf.size(serialized), 1])
        count = v1.get_variable("count", initializer=0, use_resource=True)
        tf.group(count.assign_add(1), name="tick")
        tf.identity(count, "ticks")
        session.run(count.initializer)
        signatures = {
            "serving_default": v1.saved_model.predict_signature_def({"features": features}, {"best": tf.argmax(scores, 1)}),
            "rank": v1.saved_model.predict_signature_def({"features": features}, {"scores": scores}),
            "classify": v1.saved_model.classification_signature_def(serialized, classes, boosted),
            "regress": v1.saved_model.regression_signature_def(serialized, tf.reduce_sum(boosted, 1)),
        }
        builder = v1.saved_model.Builder(folder)
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
    return load(folder)


def outside_tensorflow(model):
    def infos(specs):
        return {
            name: {"name": f"{name}:0", "dtype": tf.as_dtype(dtype).as_datatype_enum, "tensor_shape": tf.TensorShape(sizes(shape)).as_proto()}
            for name, (dtype, shape) in specs.items()
        }

    def run(fetches, feeds):
        outputs = model.run(**{name.removesuffix(":0"): array for name, array in feeds.items()})
        return [outputs[name.removesuffix(":0")] for name in fetches]

    signature = meta_graph_pb2.SignatureDef(
        inputs=infos(model.inputs), outputs=infos(model.outputs), method_name=tf.saved_model.PREDICT_METHOD_NAME
    )
    return Servable({"serving_default": signature}, run)


def servables(dtypes):
    """By model name, then by version."""
    models = {
        name: {1: outside_tensorflow(model) if name == "minilm" else export_function(name, model)}
        for name, model in standard_models(dtypes).items()
    }
    return {**models, "ranker": {1: export_ranker("ranker/1", 0.0), 2: export_ranker("ranker/2", 1.0)}}
