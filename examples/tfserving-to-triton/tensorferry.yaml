# A TF Serving client keeps its code while its model moves to Triton, where everything has another name.
#   tritonserver --model-repository=models
#   tensorferry serve --config tensorferry.yaml
#   python client.py 127.0.0.1:8500
routes:
  # The model and the signature that the client names. Triton has no signatures; any other name is refused.
  - model: ranker
    methods: [rank]
    upstream:
      url: kserve+grpc://${TRITON_ADDRESS:-127.0.0.1:8001}
      model: ranker_v2
      # From the client's names to Triton's.
      inputs: { features: INPUT__0 }
      outputs: { scores: OUTPUT__0 }
