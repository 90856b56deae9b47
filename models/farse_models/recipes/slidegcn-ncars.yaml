# The first step of slidegcn-ncars. Its window holds a whole sample, and its edges reach far back in time, so
# that sparse samples have a graph too. The degree cap then keeps dense ones cheap.
network:
  family: slidegcn
  features: evs
  sensor: 128x112
  classes: [background, cars]
  channels: [32, 64, 96, 128]
  window_ms: 100
  us_per_pixel: 20000
  max_degree: 14
  head_size: 128
epochs: 26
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
checkpoint_steps: 250
loss_outputs: 1
label_smoothing: 0.05
augment: {max_events: 6000, shorten: 0.4, drop_events: 0.4, zoom: 0.25, flip: true, translate: 32}
