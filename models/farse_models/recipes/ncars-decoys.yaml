# The second step of farse-ncars, on the network of --init. The training split's backgrounds are mostly road and
# foliage, so without decoys a network takes any other structure for a car.
epochs: 9
seed: 1
batch_size: 16
micro_batch: 4
optimizer: soap
learning_rate: 0.003
decay_power: 1
warm_up_steps: 30
weight_decay: 0.02
clip_gradients: 1
averaging: 0.997
validation_share: 0.06
checkpoint_steps: 200
loss_outputs: 2
label_smoothing: 0.02
decoys: {label: background}
augment: {max_events: 3000, drop_events: 0.2, zoom: 0.15, flip: true, translate: 12}
