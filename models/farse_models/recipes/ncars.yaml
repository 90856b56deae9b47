# The recipe of farse-ncars: a narrow network that trains in about an hour on one core.
network:
  task: classification
  sensor: 128x112
  classes: [background, cars]
  feature_mode: dp
  farsecnn_layers:
    - {name: SubmanifoldFARSEConv, kernel_size: 1, hidden_size: 16}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 16}]}
    - {name: SparseMaxPool, kernel_size: 4}
    - {name: TemporalDropout, window_size: 4}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 32}]}
    - {name: SparseMaxPool, kernel_size: 2}
    - {name: TemporalDropout, window_size: 4}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 64}]}
    - {name: SparseMaxPool, kernel_size: 2}
    - {name: TemporalDropout, window_size: 3}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 96}]}
    - {name: SparseAdaptiveAvgPool, output_size: 1}
    - {name: FARSEConv, kernel_size: 1, hidden_size: 96}
epochs: 11
batch_size: 32
micro_batch: 8
learning_rate: 0.003
restart_epochs: null
warm_up_steps: 50
weight_decay: 0.05
clip_gradients: 1
averaging: 0.995
label_smoothing: 0.1
augment: {max_events: 2400, drop_events: 0.4, zoom: 0.25, flip: true, translate: 8}
