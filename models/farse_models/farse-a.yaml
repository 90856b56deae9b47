# Network A, for N-Cars.
# The layers are those of table 4 in the FARSE-CNN paper.
task: classification
sensor: 128x128
classes: [background, cars]
feature_mode: dp
farsecnn_layers:
  - {name: SubmanifoldFARSEConv, kernel_size: 1, hidden_size: 16}
  - name: BranchBlock
    merge_func: add
    branch_1:
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 16}
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 16}
  - {name: SparseMaxPool, kernel_size: 2}
  - {name: TemporalDropout, window_size: 2}
  - name: BranchBlock
    merge_func: add
    branch_1:
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 32}
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 32}
  - {name: SparseMaxPool, kernel_size: 2}
  - {name: TemporalDropout, window_size: 2}
  - name: BranchBlock
    merge_func: add
    branch_1:
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 64}
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 64}
  - {name: SparseMaxPool, kernel_size: 2}
  - {name: TemporalDropout, window_size: 2}
  - name: BranchBlock
    merge_func: add
    branch_1:
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 128}
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 128}
  - {name: SparseMaxPool, kernel_size: 2}
  - {name: TemporalDropout, window_size: 2}
  - name: BranchBlock
    merge_func: add
    branch_1:
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 256}
      - {name: SubmanifoldFARSEConv, kernel_size: 3, hidden_size: 256}
  - {name: SparseAdaptiveAvgPool, output_size: 1}
  - {name: FARSEConv, kernel_size: 1, hidden_size: 128}
