description: An angle and a height. Suits a season with a trend.
coordinates: [theta, h]
parameters: {radius: 1}
embedding: [radius*cos(theta), radius*sin(theta), h]
periodic: {theta: 2*pi}
ambient_coordinates: [X, Y, Z]
inverse: [atan2(Y, X), Z]
definitions:
  turn: b_theta - a_theta - 2*pi*floor((b_theta - a_theta)/(2*pi) + 1/2)
distance: hypot(radius*turn, b_h - a_h)
