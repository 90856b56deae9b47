"""FARSE-CNN as a PyTorch module that runs on the plans of the runtime's router."""
