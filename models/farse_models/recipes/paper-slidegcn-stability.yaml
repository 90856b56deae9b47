# Its second step: the state-aware module, on the frozen network of --init.
stability: {}
epochs: 60
batch_size: 16
micro_batch: 16
learning_rate: 0.00001
warm_up_epochs: 5
decay_power: 0.9
