format: farse-deploy-placement
format_version: 1
layers:
  blocks.0: {backend: onnxruntime, device: CPU, min_rows: 4}
  blocks.1.messages: {backend: native, device: CPU, min_rows: 1}
  blocks.1: {backend: native, device: CPU, min_rows: 1}
  classifier.hidden: {backend: native, device: CPU, min_rows: 1}
  classifier: {backend: native, device: CPU, min_rows: 1}
  stability.hidden: {backend: native, device: CPU, min_rows: 1}
  stability: {backend: native, device: CPU, min_rows: 1}
