description: A spiral ramp. u runs across it and v along it.
coordinates: [u, v]
parameters: {pitch: 1}
embedding: [u*cos(v), u*sin(v), pitch*v]
ambient_coordinates: [X, Y, Z]
inverse: [X*cos(Z/pitch) + Y*sin(Z/pitch), Z/pitch]
sample: {u: [-2, 2], v: [-3, 3]}
