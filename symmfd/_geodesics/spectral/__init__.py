"""The general solver: routes become geodesics. Start at `solver.py`."""
