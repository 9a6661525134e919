description: A bowl of any dimension.
coordinates: {x: dim}
parameters: {dim: 2, curvature: 1}
embedding: [x, curvature*dot(x, x)/2]
sample: {x: [-1.5, 1.5]}
