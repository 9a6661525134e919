"""Predicting classes and numbers from the nearest points or means."""
