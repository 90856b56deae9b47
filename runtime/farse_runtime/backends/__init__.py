"""The places where a network's arithmetic can run."""

NATIVE = "native"
# Each backend with its kinds of device. But for native, each is a module here whose `RUNTIME` is imported
# only when it is chosen. The first backend that has a device is the default for it.
BACKENDS = {NATIVE: ("CPU",), "onnxruntime": ("CPU", "CUDA"), "openvino": ("CPU", "GPU", "NPU")}
