# The first step of slidegcn-ncars. Telling a car from its decoys takes a sense of shape, so this network is deeper
# than that of the recipe slidegcn-ncars, and its head knows the quarter of the sensor that a feature is in.
network:
  family: slidegcn
  features: nvs
  sensor: 128x112
  classes: [background, cars]
  channels: [32, 64, 96, 96, 128, 128]
  voxels: [4, 8, 8, 16, 16, 32]
  window_ms: 100
  us_per_pixel: 20000
  max_degree: 20
  knots: 5
  readout: 2
  head_size: 128
epochs: 40
batch_size: 32
micro_batch: 32
optimizer: soap
learning_rate: 0.003
warm_up_steps: 50
decay_power: 1
weight_decay: 0.1
clip_gradients: 1
averaging: 0.995
validation_share: 0.06
checkpoint_steps: 500
loss_outputs: 1
label_smoothing: 0.05
decoys: {label: background}
augment: {max_events: 6000, shorten: 0.4, drop_events: 0.4, zoom: 0.25, flip: true, translate: 32}
