"""`method="graph"`: shortest paths along a neighbour graph measured in the metric."""
