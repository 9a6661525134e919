"""The numbers that decide what becomes of a candidate path."""

#: A path that presses on a wall counts as `OK` at this error, whatever `rtol` asks.
BOUNDARY_TOLERANCE = 1e-6
#: The range of the tolerance that sets a path's clearance from a wall. A larger clearance would
#: close narrow passages.
WALL_TOLERANCES = BOUNDARY_TOLERANCE / 10, 1e-4
#: The multipliers give an upper estimate of what the clearance adds to a length. Of that estimate,
#: `CLEARANCE_TAKEN` is subtracted from the length, and `CLEARANCE_IN_ERROR` is added to the error.
CLEARANCE_TAKEN, CLEARANCE_IN_ERROR = 0.6, 0.5
#: The residual leaves out the curvature terms of the Hessian, which can make the true gap larger.
RESIDUAL_SAFETY = 3.0
#: A candidate is dropped once it is longer than the best by this many of its own errors.
ERRORS_TO_LOSE = 3.0
#: An estimated error above this share of the length is too rough to drop a candidate by.
ROUGH = 0.02
#: A length is new only if it differs by more than this share.
SAME_LENGTH = 1e-7
#: Two paths are one if their directions at both ends, and their centroids, are this close.
SAME_PATH = 3e-3
#: Near a conjugate point one local minimum splits into two, too close together for a roadmap to
#: tell apart. So a path whose second variation is below `SOFT` is displaced along its softest mode,
#: by each of these shares of its length, and refined again.
SOFT = 0.3
PUSHES = 0.06, -0.06, 0.2, -0.2
#: Below the second variation `LEVEL_FLOOR` the energy is nearly flat, and a Newton step predicts
#: only the share `STRICTNESS` of what is still to gain.
LEVEL_FLOOR, STRICTNESS = 0.01, 1e-4
#: A route that could not be refined is assumed to shrink to no less than this share of itself.
UNREFINED = 0.95
