"""The global search: a route into every valley where a shortest path may lie."""
