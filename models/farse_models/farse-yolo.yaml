# The detector, for Gen1 Automotive.
# The layers are those of table 4 in the FARSE-CNN paper.
task: detection
sensor: 304x240
classes: [car, pedestrian]
feature_mode: dp
farsecnn_layers:
  - {name: SubmanifoldFARSEConv, kernel_size: 1, hidden_size: 16}
  - name: BranchBlock
    merge_func: add
    branch_1:
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 16}
  - {name: SparseMaxPool, kernel_size: 4}
  - {name: TemporalDropout, window_size: 4}
  - name: BranchBlock
    merge_func: add
    branch_1:
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 32}
  - {name: SparseMaxPool, kernel_size: 2}
  - {name: TemporalDropout, window_size: 4}
  - name: BranchBlock
    merge_func: add
    branch_1:
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 64}
  - {name: SparseMaxPool, kernel_size: 2}
  - {name: TemporalDropout, window_size: 4}
  - name: BranchBlock
    merge_func: add
    branch_1:
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 128}
  - {name: SparseMaxPool, kernel_size: 2}
  - {name: TemporalDropout, window_size: 4}
  - name: BranchBlock
    merge_func: add
    branch_1:
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 256}
  - {name: SparseAdaptiveMaxPool, output_size: 5}
  - {name: FARSEConv, kernel_size: 5, stride: 5, hidden_size: 256}
