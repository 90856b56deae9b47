# The first part of the paper's recipe for N-Caltech101 (section 4.2). paper-caltech-whole follows it.
network: farse-b-caltech
epochs: 130
micro_batch: 2
augment: {window_ms: 100, flip: true, translate: anywhere}
