network:
  {family: slidegcn, features: evs, sensor: 24x24, us_per_pixel: 8000, tick_us: 10000, channels: [3, 4], voxels: [4, 8],
   knots: 2, head_size: 4}
epochs: 1
batch_size: 6
optimizer: soap
decay_power: 1
