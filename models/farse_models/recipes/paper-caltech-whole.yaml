# The second part of the paper's recipe for N-Caltech101. Pass the run of paper-caltech-windows as --init.
network: farse-b-caltech
epochs: 30
micro_batch: 1
augment: {flip: true, translate: anywhere}
