format: 2
description: Rotations in space as rotation vectors, with the angle between two as their distance.
coordinates: {r: 3}
# Unit quaternions with the scalar last, as SciPy orders them. q and -q are one rotation.
embedding: [r*sinc(norm(r)/2)/2, cos(norm(r)/2)]
ambient_coordinates: {q: 4}
ambient_metric: 4
gluings: [r - 2*pi*r/norm(r)]
definitions:
  sine: norm(q[:3])
  A: concatenate(a*sinc(norm(a)/2)/2, cos(norm(a)/2))
  B: concatenate(b*sinc(norm(b)/2)/2, cos(norm(b)/2))
  side: Piecewise((1, dot(A, B) >= 0), (-1, True))
  near: side*B
  angle: 2*atan2(norm(A - near), norm(A + near))
inverse: ["q[:3]*Piecewise((2*atan2(sine, q[3])/sine, sine > 0), (2, True))"]
requires:
  this is not a unit quaternion. Divide it by its norm.: abs(norm(q) - 1) < 0.011
distance: 4*asin(sqrt(min(sqdist(A, B), sqdist(A, -B)))/2)
exp: {q: cos(norm(d(A)))*A + sinc(norm(d(A)))*d(A)}
log: {q: "(near - A - dot(A, near - A)*A)/sinc(angle)"}
transport: {q: "side*(d(A) - dot(near, d(A))*(A + near)/(1 + dot(A, near)))"}
sampler: {q: q/norm(q)}
sample: {r: [-1.8, 1.8]}
