format: 2
description: Shares that sum to one, with the Fisher-Rao metric. Suits compositions and histograms.
# The square roots of the shares lie on a sphere. These are its normal coordinates about equal shares.
coordinates: {x: dim}
parameters: {dim: 2}
definitions:
  m: sqrt(dim + 1)
  y: sinc(norm(x))*x
  roots: concatenate(y + (cos(norm(x)) - sum(y)/(m + 1))/m, (cos(norm(x)) - sum(y))/m)
  given: sqrt(relu(p))
  height: sum(given)/m
  across: given[:-1] - (height + given[-1])/(m + 1)
  # The two ends, on the sphere before it is turned.
  A: concatenate(sinc(norm(a))*a, cos(norm(a)))
  B: concatenate(sinc(norm(b))*b, cos(norm(b)))
  angle: 2*asin(sqrt(sqdist(A, B))/2)
  end: cos(norm(d(A)))*A + sinc(norm(d(A)))*d(A)
  way: (B - A - dot(A, B - A)*A)/sinc(angle)
  carried: d(A) - dot(B, d(A))*(A + B)/(1 + dot(A, B))
  # What a vector's last component adds to it in coordinates.
  lean_a: Piecewise(((sinc(norm(a)) - A[-1])/dot(A[:-1], A[:-1]), norm(a) > 1e-4), (1/3, True))*a
  lean_b: Piecewise(((sinc(norm(b)) - B[-1])/dot(B[:-1], B[:-1]), norm(b) > 1e-4), (1/3, True))*b
embedding: roots^2
ambient_coordinates: {p: dim + 1}
line_element: 4*(dot(d(y), d(y)) + d(cos(norm(x)))^2)
# Rounding may leave the root of a zero share just below zero.
constraints: min(roots) > -1e-9
inverse: across/norm(given)/sinc(atan2(norm(across), height))
requires:
  a share is negative.: min(p) >= -1e-7
  these shares do not sum to one. Divide each row by its sum.: abs(sum(p) - 1) < 0.011
distance: 2*angle
exp: end[:-1]/sinc(atan2(norm(end[:-1]), end[-1]))
log: way[:-1]/sinc(norm(a)) - way[-1]*lean_a
transport: carried[:-1]/sinc(norm(b)) - carried[-1]*lean_b
sampler: {p: "p^2/dot(p, p)"}
sample: {x: ["-max(0.5/sqrt(dim), 2/dim)", "max(0.5/sqrt(dim), 2/dim)"]}
