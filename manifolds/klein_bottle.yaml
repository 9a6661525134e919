description: A section of the figure-eight Klein bottle, cut across the tube where it would join with a flip.
coordinates: [u, v]
parameters: {R: 3}
definitions:
  ring: R + cos(u/2)*sin(v) - sin(u/2)*sin(2*v)
embedding: [ring*cos(u), ring*sin(u), sin(u/2)*sin(v) + cos(u/2)*sin(2*v)]
domain: {u: [0, 2*pi]}
periodic: {v: 2*pi}
