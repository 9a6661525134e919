description: Hyperbolic space of any dimension, drawn inside the unit ball.
coordinates: {x: dim}
parameters: {dim: 2}
metric: 4/(1 - dot(x, x))^2
constraints: [dot(x, x) < 1]
distance: 2*asinh(sqrt(dot(a - b, a - b)/((1 - dot(a, a))*(1 - dot(b, b)))))
sample: {x: [-0.95/sqrt(dim), 0.95/sqrt(dim)]}
