# The second step of slidegcn-ncars: the state-aware module, on the frozen network of --init.
stability: {hidden_size: 64, moments: 5}
epochs: 1
batch_size: 16
micro_batch: 16
learning_rate: 0.003
warm_up_steps: 20
decay_power: 1
validation_share: 0.06
checkpoint_steps: 250
augment: {max_events: 6000, drop_events: 0.4, zoom: 0.25, flip: true, translate: 32}
