"""Metric learning: a linear map L of the base space, so that distances are ρ(La, Lb)."""
