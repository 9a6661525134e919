description: Gamma distributions by shape and rate, with the Fisher metric.
coordinates: [shape, rate]
metric:
  - [trigamma(shape), -1/rate]
  - [-1/rate, shape/rate^2]
domain: {shape: [0, inf], rate: [0, inf]}
sample: {shape: [0.5, 8], rate: [0.5, 8]}
