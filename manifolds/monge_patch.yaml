description: The graph of a height function. Give your own as `height`.
coordinates: [x, y]
definitions:
  height: 2*exp(-x^2 - y^2)
embedding: [x, y, height]
sample: {x: [-3, 3], y: [-3, 3]}
