description: The hyperbolic plane, drawn above the line y = 0.
coordinates: [x, y]
metric: 1/y^2
domain: {y: [0, inf]}
distance: 2*asinh(hypot(b_x - a_x, b_y - a_y)/(2*sqrt(a_y*b_y)))
sample: {x: [-3, 3], y: [0.3, 4]}
