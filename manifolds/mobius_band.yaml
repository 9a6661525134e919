format: 2
description: A strip that is joined to itself with a half twist.
coordinates: [u, v]
parameters: {R: 2, width: 2}
definitions:
  ring: R + v*cos(u/2)
embedding: [ring*cos(u), ring*sin(u), v*sin(u/2)]
domain: {v: [-width/2, width/2]}
gluings: [[u + 2*pi, -v]]
sample: {u: [0, 2*pi]}
