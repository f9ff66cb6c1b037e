"""Answers at many parameter points: sweeps, and closed forms as NumPy functions."""
