description: The soap film between two rings. u goes round the axis and v along it.
coordinates: [u, v]
parameters: {waist: 1}
embedding: [waist*cosh(v)*cos(u), waist*cosh(v)*sin(u), waist*v]
periodic: {u: 2*pi}
ambient_coordinates: [X, Y, Z]
inverse: [atan2(Y, X), Z/waist]
sample: {v: [-1.5, 1.5]}
