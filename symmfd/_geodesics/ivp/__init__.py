"""Initial value problems: follow a geodesic, or carry a vector along a chord."""
