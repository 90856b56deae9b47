# The paper's recipe for Gen1 Automotive (section 4.4).
network: farse-yolo
epochs: 40
micro_batch: 1
