description: An ellipsoid with semi-axes A, B and C, by reduced latitude and longitude in radians.
coordinates: [lat, lon]
parameters: {A: 1.5, B: 1.2, C: 1}
embedding: [A*cos(lat)*cos(lon), B*cos(lat)*sin(lon), C*sin(lat)]
domain: {lat: [-pi/2, pi/2]}
periodic: {lon: 2*pi}
sample: {lon: [-pi, pi]}
ambient_coordinates: [X, Y, Z]
inverse: [atan2(Z/C, hypot(X/A, Y/B)), atan2(Y/B, X/A)]
