# An ovmsclient program sends JPEG files, which OVMS used to decode and resize. The new server speaks KServe v2
# and takes only numbers, so the sidecar decodes them the way OVMS did. So does the fallback.
routes:
  - model: classifier
    upstream:
      url: kserve+grpc://${V2_ADDRESS:-127.0.0.1:8081}
      inputs: &decoded
        image:
          # BGR, resized to the model's own height and width. OVMS's `layout: NHWC:NCHW` did the transposing.
          image: { preset: ovms, layout: NCHW }
    embedded:
      path: ${MODEL_PATH:-classifier.onnx}
      inputs: *decoded
