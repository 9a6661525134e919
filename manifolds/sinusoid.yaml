description: Rolling hills. Two points often have several geodesics between them.
coordinates: [x, y]
parameters: {amplitude: 1}
embedding: [x, y, amplitude*(sin(x) + sin(y))]
sample: {x: [-5, 5], y: [-5, 5]}
