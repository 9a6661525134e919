"""The compiled loop of Algorithm 1."""
