"""Reading users' CVXPY expressions: their values, subgradients, constants and cone forms.

`tracing` walks an expression, through `rewrites`, into a `formula`: a structure and its own numbers. A structure gives
a `tape`, which evaluates and differentiates it by the rules in `atoms` and `affine`, and a `template`, which CVXPY
compiles. `agreement` checks each new structure against CVXPY, and `model` joins templates into one CVXPY problem.

Many rows are read at once, on a `symbolic` row, into a `table`. The compiled `interpreter` runs that as a `program`.
A function with inner variables is `lifted` to one of a `joint` variable.
"""
