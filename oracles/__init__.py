"""Subproblem in; a feasible point and a certified gap out."""
