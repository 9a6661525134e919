description: A rolled-up sheet, flat within. t runs along the spiral and h across it.
coordinates: [t, h]
embedding: [t*cos(t), h, t*sin(t)]
sample: {t: [3*pi/2, 9*pi/2], h: [0, 21]}
definitions:
  root_a: sqrt(1 + a_t^2)
  root_b: sqrt(1 + b_t^2)
  # The spiral's arc length is (t*sqrt(1 + t^2) + asinh(t))/2. Its difference is arranged
  # around b_t - a_t, so that nearby points lose no digits.
  slope: (a_t + b_t)/(root_a + root_b)
  along: ((b_t - a_t)*(root_b + a_t*slope) + asinh((b_t - a_t)*(root_a - a_t*slope)))/2
distance: hypot(along, b_h - a_h)
