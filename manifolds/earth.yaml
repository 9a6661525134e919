format: 2
description: Places by latitude and longitude in degrees, with distances in metres on the WGS84 ellipsoid.
coordinates: [lat, lon]
definitions:
  radius: 6378137
  flattening: 1/298.257223563
  squash: (1 - flattening)^2
  degree: pi/180
  normal: radius/sqrt(cos(lat*degree)^2 + squash*sin(lat*degree)^2)
embedding:
  - normal*cos(lat*degree)*cos(lon*degree)
  - normal*cos(lat*degree)*sin(lon*degree)
  - normal*squash*sin(lat*degree)
domain: {lat: [-90, 90]}
periodic: {lon: 360}
sample: {lon: [-180, 180]}
ambient_coordinates: [X, Y, Z]
inverse: ["atan2(Z, squash*hypot(X, Y))/degree", "atan2(Y, X)/degree"]
distance: radius*spheroid_distance(a_lat*degree, b_lat*degree, (b_lon - a_lon)*degree, flattening)
