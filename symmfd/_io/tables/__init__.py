"""Tables of points, labels and dissimilarities, in every format."""
