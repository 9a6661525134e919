format: 2
description: Positive definite matrices with the affine-invariant metric. Suits covariances.
# The entries of the matrix logarithm, so that every vector is a point.
coordinates: {x: n*(n + 1)/2}
parameters: {n: 2}
embedding: expm(smat(x))
ambient_coordinates: {P: [n, n]}
inverse: svec(logm(P))
requires:
  this matrix is not symmetric. Give a covariance, or (P + P.T)/2.:
    norm(scaled - transpose(scaled)) <= max(1e-5, 2*eps)*norm(scaled)
  this matrix is not positive definite, at the precision of its numbers. If it is a covariance, add shrinkage, as sklearn.covariance.OAS does.:
    eigvalsh(scaled + transpose(scaled))[0] > min(16*sqrt(n)*eps, 0.1)
sampler: x/sqrt(2*n)
sample: {x: [-1.5/sqrt(n), 1.5/sqrt(n)]}
line_element: trace(powm(P, -1) @ d(P) @ powm(P, -1) @ d(P))
definitions:
  # With a unit diagonal, so that the units of the channels do not matter.
  sizes: sqrt(abs(diag(P)) + 1e-300)
  scaled: P/outer(sizes, sizes)
  A: expm(smat(a))
  B: expm(smat(b))
  root: sqrtm(A)
  whiten: powm(A, -1/2)
  between: whiten @ B @ whiten
  carry: root @ sqrtm(between) @ whiten
distance: norm(log(eigvalsh(B, A)))
exp: {P: root @ expm(whiten @ d(A) @ whiten) @ root}
log: {P: root @ logm(between) @ root}
transport: {P: carry @ d(A) @ transpose(carry)}
