"""Limits on a definition, far above real use. Past them the refusal is immediate."""

FILE_BYTES = 1 << 20
#: Values in a file once its YAML aliases are written out.
VALUES = 100_000
#: Lists and mappings inside one another.
NESTING = 10
FORMULA_CHARACTERS = 50_000
#: Operations inside one another, with definitions written out.
FORMULA_DEPTH = 60
#: Operations and operands of one formula, with definitions written out.
FORMULA_SIZE = 50_000
#: The largest exponent that is a plain number.
EXPONENT = 1000
DIMENSION = 16384
#: For formulas that are compiled, in which each coordinate is a symbol of its own.
WRITTEN_OUT_DIMENSION = 1024
#: The entries of one array, whether a parameter or a part of a formula; and of all parameters.
ARRAY_SIZE = 1 << 25
ARRAYS_IN_ALL = 1 << 26
ARRAY_AXES = 6
#: The entries of the largest array that a kernel computes at one point, derivatives included.
KERNEL_MEMORY = 1 << 22
#: For the general solver, and so for the passes that serve it.
SOLVER_DIMENSION = 64
#: Operations in a kernel: the formulas, and the derivatives that it needs.
KERNEL_SIZE = 400_000
