"""Learners. Each poses its round's subproblem and never solves it."""
