"""Scoring on held-out labels, and choosing settings by those scores."""
