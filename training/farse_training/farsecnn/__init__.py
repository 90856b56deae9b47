"""FARSE-CNN in PyTorch, on the runtime's router."""
