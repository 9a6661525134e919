"""The numbers that decide a candidate's fate, in Python and in compiled loops alike."""

#: The residual leaves out the curvature terms of the Hessian, which can make the true gap larger.
RESIDUAL_SAFETY = 3.0
#: A candidate is dropped once it is longer than the best by this many of its own errors.
ERRORS_TO_LOSE = 3.0
#: An estimated error above this share of the length is too rough to drop a candidate by.
ROUGH = 0.02
#: Two paths are one if they leave and arrive in directions this close.
SAME_DIRECTION = 3e-3
#: Near a conjugate point a valley forks into two, closer together than a grid can see. A path whose
#: second variation is below this is pushed each way, by these shares of its length.
SOFT = 0.3
PUSHES = 0.06, -0.06, 0.2, -0.2
#: Below this the valley's floor is nearly level, and Newton's method must go on for longer.
LEVEL = 0.01
