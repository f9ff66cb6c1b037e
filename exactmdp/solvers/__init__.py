"""Evaluation and optimisation under each criterion, and their results."""
