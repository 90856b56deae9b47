# A small classifier of the direction of motion. Train it with --data motion:4000:200.
network:
  sensor: 32x32
  feature_mode: dp
  farsecnn_layers:
    - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 16}
    - {name: SparseMaxPool, kernel_size: 2}
    - {name: TemporalDropout, window_size: 2}
    - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 24}
    - {name: SparseAdaptiveAvgPool, output_size: 1}
    - {name: FARSEConv, kernel_size: 1, hidden_size: 32}
epochs: 3
batch_size: 16
micro_batch: 16
learning_rate: 0.01
restart_epochs: null
clip_gradients: 1
validation_share: 0.05
state_init: {states_per_class: 2, fresh_share: 0.2}
vote: most-common
