format: 2
description: The unit sphere of any dimension. Suits directions, and embeddings of texts or images.
# Normal coordinates: x is the way from a centre, so every vector is a point. They are singular
# opposite the centre, which is tilted by a radian to keep that away from every axis.
coordinates: {x: dim}
parameters: {dim: 2}
embedding:
  - y[:-1]
  - cos(1)*y[-1] + sin(1)*cos(norm(x))
  - cos(1)*cos(norm(x)) - sin(1)*y[-1]
ambient_coordinates: {s: dim + 1}
definitions:
  y: sinc(norm(x))*x
  across: concatenate(s[:-2], cos(1)*s[-2] - sin(1)*s[-1])
  height: sin(1)*s[-2] + cos(1)*s[-1]
  # The two ends before the tilt, and after it.
  ya: concatenate(sinc(norm(a))*a, cos(norm(a)))
  yb: concatenate(sinc(norm(b))*b, cos(norm(b)))
  A: concatenate(ya[:-2], cos(1)*ya[-2] + sin(1)*ya[-1], cos(1)*ya[-1] - sin(1)*ya[-2])
  B: concatenate(yb[:-2], cos(1)*yb[-2] + sin(1)*yb[-1], cos(1)*yb[-1] - sin(1)*yb[-2])
  angle: 2*atan2(sqrt(sqdist(ya, yb)), sqrt(sqdist(ya, -yb)))
  # The last term picks one of the ways between antipodes.
  chord: Piecewise((B - A, dot(A, B) > 0), (B + A, True)) + 1e-24*concatenate(A[1:], -2*A[0])
  way: (chord - dot(A, chord)*A)/norm(chord - dot(A, chord)*A)
inverse: >-
  Piecewise((across*atan2(norm(across), height)/norm(across), norm(across) > 0),
  (across, height > 0), (across + pi/sqrt(dim), True))
requires:
  this is far from a unit vector. Divide each row by its norm.: abs(norm(s) - 1) < 0.011
distance: angle
exp: {s: cos(norm(d(A)))*A + sinc(norm(d(A)))*d(A)}
log: {s: angle*way}
transport: {s: "d(A) + dot(way, d(A))*((cos(angle) - 1)*way - sin(angle)*A)"}
sampler: {s: s/norm(s)}
sample: {x: [-1.5/sqrt(dim), 1.5/sqrt(dim)]}
