"""The Fisher metric of a family of distributions, from its `density` and `support`."""
