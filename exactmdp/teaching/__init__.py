"""Checking printed answers, and showing the working: equations, traces and returns."""
