"""The proved bounds, one family a file. docs/proofs.md proves each in the form that is computed here.

They read the certified gaps and the subgradients met, and they hold for every comparator and every start.
"""
