# The recipe of farse-shapes. Train it with --data shapes:90000.
network:
  task: detection
  sensor: 64x48
  classes: [disc, square]
  feature_mode: dp
  farsecnn_layers:
    - {name: SubmanifoldFARSEConv, kernel_size: 1, hidden_size: 8}
    - {name: SparseMaxPool, kernel_size: 2}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 16}]}
    - {name: SparseMaxPool, kernel_size: 2}
    - {name: TemporalDropout, window_size: 2}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 32}]}
    - {name: SparseMaxPool, kernel_size: 2}
    - {name: TemporalDropout, window_size: 3}
    - {name: BranchBlock, merge_func: add, branch_1: [{name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 48}]}
    - {name: SparseMaxPool, kernel_size: 2}
    - {name: TemporalDropout, window_size: 2}
    - {name: FARSEConv, kernel_size: 4x3, stride: 4x3, hidden_size: 128}
epochs: 1
batch_size: 16
micro_batch: 16
learning_rate: 0.004
restart_epochs: null
warm_up_steps: 50
clip_gradients: 1
averaging: 0.99
validation_share: 0.005
checkpoint_steps: 200
state_init: {states_per_class: 8, fresh_share: 0.3}
yolo: {object: 0.3}
