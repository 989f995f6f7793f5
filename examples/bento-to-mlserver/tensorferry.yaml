# A BentoML gRPC client keeps its code, while its scikit-learn model moves to MLServer.
# Run with --port 3000 to take over the old service's port.
routes:
  - model: classify # The client's api_name.
    # The old service answered with one DOUBLE array of rank 1, and its client reads only double_values.
    # MLServer answers with INT64 of shape [N, 1], where that client would find nothing.
    signature:
      inputs:
        features: { dtype: float64, shape: [-1, 4] }
      outputs:
        predict: { dtype: float64, shape: [-1] }
    upstream:
      url: kserve+grpc://${MLSERVER:-127.0.0.1:8081}
      model: iris
