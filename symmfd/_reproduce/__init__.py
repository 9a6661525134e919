"""The tables and figures of Aalto and Verma, computed afresh."""
