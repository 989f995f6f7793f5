# In front of Triton, with a fallback on a GPU, TLS, a token and a store that the replicas share.
config:
  upstream: kserve+grpc://triton:8001
  routes:
    - { model: digits, embedded: /models/digits }
models: { persistentVolumeClaim: { claimName: models } }
store: { persistentVolumeClaim: { claimName: tensors } }
tls: { secretName: tensorferry-tls }
auth: { secretName: tensorferry-tokens }
gpu: { count: 1 }
autoscaling: { enabled: true }
