"""The methods that a user may ask for in place of the general solver."""
