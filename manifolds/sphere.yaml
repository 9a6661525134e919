description: A round sphere, by latitude and longitude in radians. Suits directions and places.
coordinates: [lat, lon]
parameters: {radius: 1}
embedding: [radius*cos(lat)*cos(lon), radius*cos(lat)*sin(lon), radius*sin(lat)]
domain: {lat: [-pi/2, pi/2]}
periodic: {lon: 2*pi}
sample: {lon: [-pi, pi]}
ambient_coordinates: [X, Y, Z]
inverse: [atan2(Z, hypot(X, Y)), atan2(Y, X)]
definitions:
  # The haversines of the angle and of its supplement: exact near 0 and near antipodes alike.
  across: cos(a_lat)*cos(b_lat)
  near: sin((b_lat - a_lat)/2)^2 + across*sin((b_lon - a_lon)/2)^2
  far: sin((b_lat + a_lat)/2)^2 + across*cos((b_lon - a_lon)/2)^2
distance: 2*abs(radius)*atan2(sqrt(near), sqrt(far))
