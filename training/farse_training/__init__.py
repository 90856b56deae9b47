"""Data sets, scores and training. Only training and checkpoints need PyTorch, which is slow to import."""
