"""Checks that tell users what is wrong with their own losses and learners.

They sample, so they can find a fault but cannot prove that there is none.
"""
