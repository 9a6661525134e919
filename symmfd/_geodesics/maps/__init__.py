"""The exponential map, parallel transport and means."""
