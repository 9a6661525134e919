description: Any number of independent angles, with no curvature.
coordinates: {x: dim}
parameters: {dim: 2, period: 2*pi}
metric: 1
periodic: {x: period}
distance: norm(b - a - period*floor((b - a)/period + 1/2))
