"""The compiled loops on a roadmap."""
