"""Everything that needs PyTorch."""

from farse_runtime.extras import needing

with needing("train", "training, evaluating or reading a checkpoint"):
    import torch  # noqa: F401
