"""Machinery for any learner and any theorem: bounds, sweeps and the worst case."""
