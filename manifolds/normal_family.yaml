description: Normal distributions by mean and standard deviation, with the Fisher metric.
coordinates: [mu, sigma]
metric: [1/sigma^2, 2/sigma^2]
domain: {sigma: [0, inf]}
distance: 2*sqrt(2)*asinh(sqrt(((b_mu - a_mu)^2/2 + (b_sigma - a_sigma)^2)/(a_sigma*b_sigma))/2)
sample: {mu: [-3, 3], sigma: [0.3, 4]}
