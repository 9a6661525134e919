description: A hyperbolic paraboloid, negatively curved everywhere.
coordinates: [x, y]
embedding: [x, y, x^2 - y^2]
sample: {x: [-1.5, 1.5], y: [-1.5, 1.5]}
