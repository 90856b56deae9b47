# The paper's recipe for N-Cars (section 4.2). For network B, name farse-b.
network: farse-a
epochs: 130
augment: {flip: true, translate: anywhere}
