"""Ways to propose new starts for a pair, and the one rule that ends its search."""
