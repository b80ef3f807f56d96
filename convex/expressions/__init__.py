"""Reading users' CVXPY expressions: their values, subgradients, constants and cone forms."""
