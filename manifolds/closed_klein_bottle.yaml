format: 2
description: The whole figure-eight Klein bottle, whose tube joins itself with a flip.
coordinates: [u, v]
parameters: {R: 3}
definitions:
  ring: R + cos(u/2)*sin(v) - sin(u/2)*sin(2*v)
embedding: [ring*cos(u), ring*sin(u), sin(u/2)*sin(v) + cos(u/2)*sin(2*v)]
periodic: {v: 2*pi}
gluings: [[u + 2*pi, -v]]
sample: {u: [0, 2*pi]}
