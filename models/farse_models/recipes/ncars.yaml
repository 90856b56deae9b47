# The first step of farse-ncars. For the same work, narrow layers that see nearly every event beat wide ones behind
# heavy Temporal Dropout, which under the rule `first` hides much of a short sample from the deep layers.
network:
  task: classification
  sensor: 128x112
  classes: [background, cars]
  feature_mode: dp
  farsecnn_layers:
    - {name: SubmanifoldFARSEConv, kernel_size: 1, hidden_size: 8}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 8}]}
    - {name: SparseMaxPool, kernel_size: 3}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 16}]}
    - {name: SparseMaxPool, kernel_size: 2}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 24}]}
    - {name: SparseMaxPool, kernel_size: 2}
    - {name: TemporalDropout, window_size: 2}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 32}]}
    - {name: SparseMaxPool, kernel_size: 2}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 32}]}
    - {name: SparseAdaptiveAvgPool, output_size: 1}
    - {name: FARSEConv, kernel_size: 1, hidden_size: 32}
epochs: 8
batch_size: 16
micro_batch: 4
optimizer: soap
learning_rate: 0.003
decay_power: 1
warm_up_steps: 30
weight_decay: 0.02
clip_gradients: 1
averaging: 0.997
validation_share: 0.06
checkpoint_steps: 200
label_smoothing: 0.02
augment: {max_events: 3000, drop_events: 0.2, zoom: 0.15, flip: true, translate: 12}
