description: A ring torus. u goes round the axis and v round the tube. Suits two seasons at once.
coordinates: [u, v]
parameters: {R: 3, r: 1}
definitions:
  ring: R + r*cos(v)
embedding: [ring*cos(u), ring*sin(u), r*sin(v)]
periodic: {u: 2*pi, v: 2*pi}
ambient_coordinates: [X, Y, Z]
inverse: [atan2(Y, X), atan2(Z, hypot(X, Y) - R)]
