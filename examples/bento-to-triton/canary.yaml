routes:
  - model: classify
    signature:
      inputs:
        input: { dtype: float32, shape: [-1, 8, 8], kind: tensor }
      outputs:
        scores: { dtype: float32, shape: [-1, 10], kind: tensor }
        logits: { dtype: float32, shape: [-1, 10], kind: tensor }
      keyedOutputs: true
    upstream: ${OLD}
    canary:
      weight: 10
      stickyHeader: x-user
      upstream:
        url: ${NEW}
        model: digits
        inputs: { input: images }
        outputs: { scores: probabilities }
