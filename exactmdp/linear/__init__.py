"""Sparse solvers for x = b + Ax, where A is not negative and its powers tend to zero."""
