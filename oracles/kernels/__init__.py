"""Compiled solvers for built-in structure. Each certifies its answer by Fenchel duality."""
