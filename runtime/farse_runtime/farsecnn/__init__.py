"""FARSE-CNN: grids of LSTM cells, with a router that plans their steps."""
