# SlideGCN with polarity as a node's features, at the supplement's default depth, radius and window.
family: slidegcn
features: nvs
sensor: 128x128
classes: [background, cars]
depth: 4
radius: 5
window_ms: 50
us_per_pixel: 1000
