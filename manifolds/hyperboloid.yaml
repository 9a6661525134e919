description: Hyperbolic space of any dimension, as a hyperboloid in Minkowski space. Suits hierarchies.
coordinates: {x: dim}
parameters: {dim: 2}
embedding: [x, sqrt(1 + dot(x, x))]
ambient_metric: minkowski
ambient_coordinates: {s: dim + 1}
inverse: [s[:dim]]
definitions:
  height_a: sqrt(1 + dot(a, a))
  height_b: sqrt(1 + dot(b, b))
  rise: dot(b - a, a + b)/(height_a + height_b)
  gap: (b - a)*(2 + height_a + height_b) - (a + b)*rise
  # The Minkowski norm of F(a) - F(b), as a sum of squares so that no digits cancel.
  chord: sqrt(dot(gap, gap)/((1 + height_a)*(1 + height_b)))/2
distance: 2*asinh(chord/2)
sample: {x: [-3, 3]}
