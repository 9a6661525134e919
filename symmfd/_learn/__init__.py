"""Estimators that learn on any manifold, and the protocols that score them."""

import sys

# Pickles made by release 0.1.0 look for the estimators in these modules. The package has them all.
for _former in ("kmeans", "lmnn", "mds", "mmc", "neighbors"):
    sys.modules[f"{__name__}.{_former}"] = sys.modules["symmfd"]
