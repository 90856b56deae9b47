# The first step of the SlideGCN supplement's training. It gives no power for the descent, and no optimizer.
network: slidegcn-evs
epochs: 60
batch_size: 16
micro_batch: 16
learning_rate: 0.005
warm_up_epochs: 5
decay_power: 0.9
augment: {window_ms: 50, flip: true, translate: 8}
