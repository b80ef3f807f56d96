"""The layout of a player's arrays, shared by the general and the compiled loop."""

# Rows of the record, which has one column a round.
LOSS, FORWARD, LINEAR, STEP, GRADIENT_NORM, ETA, DELTA, GAP, RESIDUAL, ITERATIONS, SOLVER, UNCERTIFIED = range(12)
RECORD_ROWS = 12
SOLVER_NAMES = ("kernel", "clarabel", "scs", "ecos", "none")
NOT_POSED = "no subproblem posed"  # How the solver "none" is shown.

# Rows of the state, which has one column a coordinate.
POINT, MIRROR, GRADIENT_SUM = range(3)
