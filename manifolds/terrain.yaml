format: 2
description: A landscape from an elevation grid. Give your own as `heights`, with its `spacing`.
coordinates: [x, y]
parameters:
  heights:
    - [0.0, 0.1, 0.2, 0.2, 0.1, 0.0, 0.0]
    - [0.1, 0.5, 1.2, 0.9, 0.3, 0.1, 0.0]
    - [0.2, 1.1, 2.4, 1.6, 0.5, 0.3, 0.1]
    - [0.1, 0.7, 1.4, 1.0, 0.9, 0.9, 0.3]
    - [0.0, 0.2, 0.4, 0.6, 1.5, 1.8, 0.6]
    - [0.0, 0.1, 0.1, 0.3, 0.9, 1.1, 0.4]
    - [0.0, 0.0, 0.0, 0.1, 0.2, 0.3, 0.1]
  spacing: [1, 1]
definitions:
  # The true size of the cells at X, as a share of `spacing`. A grid in degrees sets it.
  cell_stretch: [1, 1]
embedding: [x, y, interpolate(heights, x/spacing[0], y/spacing[1])]
domain:
  x: [0, (size(heights, 0) - 1)*spacing[0]]
  y: [0, (size(heights, 1) - 1)*spacing[1]]
ambient_coordinates: [X, Y, Z]
ambient_metric: [cell_stretch[0]^2, cell_stretch[1]^2, 1]
inverse: [X, Y]
