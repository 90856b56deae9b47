# The paper's recipe for DVS128 Gesture (section 4.3). The paper takes a window every 50 ms of a gesture;
# this draws about as many, at random times.
network: farse-a
epochs: 30
repeats: 120
micro_batch: 2
augment: {window_ms: 100, translate: anywhere}
state_init: {states_per_class: 2, fresh_share: 0.2}
vote: most-common
