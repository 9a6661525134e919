"""The compiled loops of the maps."""
