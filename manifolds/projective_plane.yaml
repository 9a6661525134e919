format: 2
description: A sphere whose opposite points are one. Suits axes, which have no forward end.
coordinates: [lat, lon]
parameters: {radius: 1}
definitions:
  across: cos(a_lat)*cos(b_lat)
  # The haversines of the angles to b and to its opposite.
  near: sin((b_lat - a_lat)/2)^2 + across*sin((b_lon - a_lon)/2)^2
  far: sin((b_lat + a_lat)/2)^2 + across*cos((b_lon - a_lon)/2)^2
# Either end of an axis is an ambient point for it.
embedding: [radius*cos(lat)*cos(lon), radius*cos(lat)*sin(lon), radius*sin(lat)]
domain: {lat: [-pi/2, pi/2]}
periodic: {lon: 2*pi}
gluings: [[-lat, lon + pi]]
sample: {lat: [0, pi/2], lon: [-pi, pi]}
ambient_coordinates: [X, Y, Z]
inverse: [atan2(Z, hypot(X, Y)), atan2(Y, X)]
distance: 2*abs(radius)*asin(sqrt(min(near, far)))
