"""The compiled loops of the flow."""
