"""Sets, regularizers, penalties, losses and schedules: values, subgradients, CVXPY forms and constants."""
