"""The CVXPY route: templates compiled to cone data, solved directly and certified from the dual answer."""
