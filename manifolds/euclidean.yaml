description: Flat space of any dimension.
coordinates: {x: dim}
parameters: {dim: 2}
embedding: [x]
ambient_coordinates: {s: dim}
inverse: [s]
distance: norm(a - b)
