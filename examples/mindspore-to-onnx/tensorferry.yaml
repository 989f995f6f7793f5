# Replaces a MindSpore servable that takes an image file and answers with a label. Its three stages become an
# input rule, an ONNX file and an `after` module; the client stays as it is.
#
#   tensorferry serve --config examples/mindspore-to-onnx/tensorferry.yaml
#   python examples/mindspore-to-onnx/client.py 127.0.0.1:5500 digit.png
port: 5500
restPort: 1500
routes:
  - model: digits
    methods: [classify_top1]
    # What callers see. MindSpore sends one image in each instance, and reads one label from each.
    signature:
      inputs: { image: { dtype: string, shape: [-1] } }
      outputs: { label: { dtype: string, shape: [-1] } }
    embedded:
      path: ${MODEL:-../../fixtures/digits/model.onnx}
      inputs:
        image:
          name: pixels
          # The model takes 64 values from 0 to 16, and 255 / 16 is 15.9375.
          image: { color: gray, size: [8, 8], scale: 15.9375 }
          reshape: [-1, 64]
      hooks: ./label.mjs
