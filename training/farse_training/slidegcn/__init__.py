"""SlideGCN in PyTorch, on the runtime's graph search."""
