"""The service that the move to MLServer starts from. Run as a script, it trains the model for both."""

import json
import os
import sys

import joblib

if __name__ == "__main__":
    from sklearn.datasets import load_iris
    from sklearn.linear_model import LogisticRegression

    print(json.dumps(joblib.dump(LogisticRegression(max_iter=500).fit(*load_iris(return_X_y=True)), sys.argv[1])))
else:
    import bentoml.legacy
    from bentoml.io import NumpyNdarray

    model = joblib.load(os.environ["MODEL_PATH"])
    svc = bentoml.legacy.Service("iris")

    @svc.api(input=NumpyNdarray(dtype="float64"), output=NumpyNdarray(dtype="float64"))
    def classify(features):
        return model.predict(features)
