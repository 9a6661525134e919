description: Beta distributions by their two shapes, with the Fisher metric.
coordinates: [alpha, beta]
definitions:
  joint: trigamma(alpha + beta)
metric:
  - [trigamma(alpha) - joint, -joint]
  - [-joint, trigamma(beta) - joint]
domain: {alpha: [0, inf], beta: [0, inf]}
sample: {alpha: [0.5, 8], beta: [0.5, 8]}
