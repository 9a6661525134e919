description: One angle, in radians. Suits a time of day or of year.
coordinates: [theta]
parameters: {radius: 1}
embedding: [radius*cos(theta), radius*sin(theta)]
periodic: {theta: 2*pi}
ambient_coordinates: [X, Y]
inverse: [atan2(Y, X)]
distance: abs(radius*(b_theta - a_theta - 2*pi*floor((b_theta - a_theta)/(2*pi) + 1/2)))
