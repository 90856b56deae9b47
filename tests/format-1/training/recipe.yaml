network:
  sensor: 16x16
  feature_mode: dp
  farsecnn_layers:
    - {name: SubmanifoldFARSEConv, kernel_size: 2, hidden_size: 2}
epochs: 1
batch_size: 4
