"""The numbers that decide what becomes of a candidate path."""

#: A path that presses on a wall counts as `OK` at this error, whatever `rtol` asks.
BOUNDARY_TOLERANCE = 1e-6
#: The least and the most tolerance that sets its clearance from the wall. With more, a narrow
#: passage would close.
WALL_TOLERANCES = BOUNDARY_TOLERANCE / 10, 1e-4
#: The multipliers tell about the most that the clearance adds to a length. It may add far less. So
#: the first share of that is taken off the length, and the second is added to the error.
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
#: Near a conjugate point a valley forks into two, closer together than a grid can see. A path whose
#: second variation is below this is pushed each way, by these shares of its length.
SOFT = 0.3
PUSHES = 0.06, -0.06, 0.2, -0.2
#: Below this second variation the valley's floor is nearly level. A Newton step then promises only
#: the share `STRICTNESS` of what is still to gain.
LEVEL_FLOOR, STRICTNESS = 0.01, 1e-4
#: A route that could not be refined is assumed to shrink to no less than this share of itself.
UNREFINED = 0.95
