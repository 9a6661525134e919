description: Positive definite matrices [[p, q], [q, r]], with the affine-invariant metric.
coordinates: [p, q, r]
definitions:
  det: p*r - q^2
  det_a: a_p*a_r - a_q^2
  det_b: b_p*b_r - b_q^2
  dp: b_p - a_p
  dq: b_q - a_q
  dr: b_r - a_r
  # With A = C C^T, the eigenvalues of inv(A) B are those of I + inv(C) (B - A) inv(C)^T.
  # Their gap is formed from B - A as a sum of squares, so that nearby matrices lose no digits.
  lean: a_q/a_p
  skew: dp/a_p - (dr - 2*lean*dq + lean^2*dp)*a_p/det_a
  gap: sqrt(skew^2 + 4*(dq - lean*dp)^2/det_a)
  growth: dp*b_r + a_p*dr - dq*(a_q + b_q)
  log_volume: 2*asinh(growth/(2*sqrt(det_a*det_b)))
  log_shape: 2*asinh(gap*sqrt(det_a/det_b)/2)
metric:
  - [r^2/det^2, -2*q*r/det^2, q^2/det^2]
  - [-2*q*r/det^2, 2*(p*r + q^2)/det^2, -2*p*q/det^2]
  - [q^2/det^2, -2*p*q/det^2, p^2/det^2]
domain: {p: [0, inf], r: [0, inf]}
constraints: [det > 0]
distance: sqrt((log_volume^2 + log_shape^2)/2)
sample: {p: [1, 4], q: [-0.8, 0.8], r: [1, 4]}
